#!/bin/sh
# Usage: install-peers.sh FOLDER [bench | browser | lint]
# Installs the real programs that `make interop` tests against, unless they are already there:
# llama/ (llama-server), py/ (Python and its libraries), mlflow/ (an OTLP backend), mcp/ (the
# MCP SDK for revision 2026-07-28), node/ (a client and two older MCP servers) and sdks/ (the model
# vendors' clients, and AWS's signer), and prometheus/ (promtool).
# With `bench`, installs LangGraph instead: langgraph/ (Python, with uvicorn) and langgraph-js/.
# With `browser`, what drives Chromium in `make browser`. With `lint`, ESLint: Debian 12's cannot
# read `?.`. These versions all run on its Node.js 18.
set -eu

peers=${1:?usage: install-peers.sh FOLDER}

require() {
    command -v "$1" >/dev/null && return
    echo "Installing the peers needs $1, which is not on the PATH." >&2
    exit 1
}

from_conda_forge() {
    require micromamba
    micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
}

from_npm() {
    require npm
    npm install --no-audit --no-fund --ignore-scripts --prefix "$@"
}

# Installing a package could start its service, so it is only unpacked.
from_debian() {
    require apt-get
    mkdir -p "$1"
    (cd "$1" && apt-get download -qq "$2" && dpkg-deb --extract "$2"_*.deb . && rm "$2"_*.deb)
}

# better-sqlite3 is compiled against the headers of the Node.js that will load it.
from_npm_with_sqlite() {
    from_npm "$@"
    npm_config_nodedir=$(dirname "$(dirname "$(command -v node)")") \
        npm rebuild --prefix "$1" better-sqlite3
}

# install NAME SOURCE PACKAGE...: a stamp lists the packages, so a changed list installs afresh.
install() {
    folder=$peers/$1
    source=$2
    shift 2
    [ "$(cat "$folder.stamp" 2>/dev/null)" != "$*" ] || return 0
    echo "Installing into $folder: $*" >&2
    "$source" "$folder" "$@"
    echo "$*" >"$folder.stamp"
}

mkdir -p "$peers"
peers=$(cd "$peers" && pwd)
if [ "${2:-}" = browser ]; then
    install browser from_npm playwright-core@1.56.1 axe-core@4.14.1
    exit
fi
if [ "${2:-}" = lint ]; then
    install lint from_npm eslint@9.39.5 @eslint/js@9.39.5
    exit
fi
if [ "${2:-}" = bench ]; then
    install langgraph from_conda_forge python=3.12 langgraph httpx cffi uvicorn uvloop httptools
    install langgraph-js from_npm_with_sqlite @langchain/langgraph @langchain/core \
        @langchain/langgraph-checkpoint-sqlite
    exit
fi
install llama from_conda_forge 'llama.cpp=*=cpu*'
install py from_conda_forge python=3.12 gguf numpy opentelemetry-proto jinja2 openpyxl
install mlflow from_conda_forge python=3.12 mlflow=3.10.1
install prometheus from_debian prometheus
install mcp from_npm @modelcontextprotocol/server@2 @modelcontextprotocol/client@2
install node from_npm openai@6.49.0 @modelcontextprotocol/server-filesystem \
    @modelcontextprotocol/server-everything
install sdks from_npm openai@6.49.0 @anthropic-ai/sdk@1.25.0 @anthropic-ai/bedrock-sdk@1.4.2 \
    @anthropic-ai/vertex-sdk@1.2.3 @google/genai@2.32.0 @smithy/signature-v4 @aws-crypto/sha256-js
