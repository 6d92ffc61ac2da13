#!/bin/sh
# A tool reads its arguments as JSON on standard input, and prints its result. A real one would
# send the page here, with OA_CALL_ID as the key that keeps a repeated call from paging twice.
printf '{"page_id": "%s", "sent": %s}\n' "$OA_CALL_ID" "$(cat)"
