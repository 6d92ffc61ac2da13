#!/bin/sh
# Usage: install-peers.sh FOLDER
# Installs the real programs that `make interop` tests against, unless they are already there:
# llama/ (llama-server), py/ (Python and its libraries) and node/ (a client and two MCP servers).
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
install llama from_conda_forge 'llama.cpp=*=cpu*'
install py from_conda_forge python=3.12 gguf numpy opentelemetry-proto jinja2
install node from_npm openai@6.49.0 @modelcontextprotocol/server-filesystem \
    @modelcontextprotocol/server-everything
