#!/bin/sh
# Installs the Debian packages that the end-to-end tests need, or says how to.
set -eu
missing=
for need in docker-registry:docker-registry htpasswd:apache2-utils ps:procps git:git jq:jq pg_ctlcluster:postgresql; do
  command -v "${need%:*}" >/dev/null || missing="$missing ${need#*:}"
done
[ -n "$missing" ] || exit 0
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
  apt-get update -qq
  # shellcheck disable=SC2086
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
else
  echo "The end-to-end tests need more programs. Run: sudo apt-get install$missing" >&2
  exit 1
fi
