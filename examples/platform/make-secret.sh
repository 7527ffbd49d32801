#!/usr/bin/env bash
# Makes a throwaway age key, and encrypts a new password with it. Git ignores both files.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

for program in age-keygen sops; do
  command -v "$program" >/dev/null || { echo "$program is not on PATH. Install age and sops." >&2; exit 1; }
done

[[ -f age.key ]] || age-keygen -o age.key
password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
encrypted=$(
  printf 'password: "%s"\n' "$password" |
    sops --encrypt --age "$(age-keygen -y age.key)" --input-type yaml --output-type yaml /dev/stdin
)
printf '%s\n' "$encrypted" >teams/data/db.sops.yaml
echo "Wrote teams/data/db.sops.yaml. Its key is age.key."
