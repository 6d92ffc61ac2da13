#!/bin/sh
# Stands in for a shop. A real refund would use OA_CALL_ID as its idempotency key, so that a call
# repeated after a crash does not pay twice.
case $1 in
find) echo '{"item": "Teapot", "paid": 39.5, "status": "delivered"}' ;;
refund) printf '{"refund_id": "%s", "refunded": %s}\n' "$OA_CALL_ID" "$(cat)" ;;
esac
