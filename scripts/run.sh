#!/bin/sh
# Runs a command in the environment of env.sh.
# shellcheck source=scripts/env.sh
. "$(dirname "$0")/env.sh"
exec "$@"
