#!/bin/sh
# Stands in for a shop. Its input has the `tenant` that the pipeline binds. A real refund would use
# OA_CALL_ID as its idempotency key, so that a call repeated after a crash does not pay twice.
arguments=$(cat)
case $1$arguments in
find*'"order":1042'*) echo '{"item": "Teapot", "paid": 39.5}' ;;
find*'"order":1043'*) echo '{"item": "Tea set", "paid": 120}' ;;
find*) echo "there is no such order" >&2; exit 1 ;;
refund*) printf '{"refund_id": "%s", "refunded": %s}\n' "$OA_CALL_ID" "$arguments" ;;
handbook*returns*) echo "We pay back the whole price of damaged goods." ;;
handbook*) echo "The shop bears the risk until a parcel is delivered." ;;
esac
