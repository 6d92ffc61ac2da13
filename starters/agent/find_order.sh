#!/bin/sh
# A tool reads its arguments as JSON on standard input, and prints its result.
case $(tr -cd 0-9) in
1042) echo '{"item": "Teapot", "status": "shipped"}' ;;
*) echo '{"status": "unknown"}' ;;
esac
