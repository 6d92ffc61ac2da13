#!/bin/sh
# Runs the triage example, and shows its result and its span tree.
set -eu
cd "$(dirname "$0")/.."

if [ -n "${OPENAI_BASE_URL:-}" ]; then
    echo "Using the model ${MODEL:-gpt-4o-mini} at OPENAI_BASE_URL."
else
    echo "Using the scripted model, which answers from examples/triage/replies.yaml."
    echo "For a real one, set OPENAI_BASE_URL (such as https://api.openai.com/v1), MODEL and OPENAI_API_KEY."
fi

input='{"text": "Checkout is down for all our customers"}'
printf "\n\$ oa run examples/triage/pipeline.yaml --input '%s' --meta tenant=acme --trace\n" "$input"
exec "${OA_BUILD:-build}/oa" run examples/triage/pipeline.yaml --input "$input" --meta tenant=acme --trace
