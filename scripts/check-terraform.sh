#!/usr/bin/env bash
# Checks infra/terraform offline, with OpenTofu and the providers from conda-forge. The bundles must be built.
set -euo pipefail
cd "$(dirname "$0")/../infra/terraform"

tools="${XDG_CACHE_HOME:-$HOME/.cache}/wakeline/opentofu"
if ! compgen -G "$tools/plugins/*/hashicorp/time" >/dev/null; then
  conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "checking the Terraform module needs micromamba, mamba or conda" >&2
    exit 1
  }
  rm -rf "$tools"
  "$conda" create --yes --quiet --prefix "$tools" --override-channels -c conda-forge \
    'opentofu>=1.11' 'terraform-provider-google=7' 'terraform-provider-time>=0.13'
fi

work=$(mktemp -d)
trap 'rm -rf "$work" .terraform.lock.hcl' EXIT
export TF_DATA_DIR="$work/data" TF_CLI_CONFIG_FILE="$work/empty.tfrc" PATH="$tools/bin:$PATH"
touch "$TF_CLI_CONFIG_FILE"

# The packages file the providers under Terraform's address, and OpenTofu looks under its own.
for provider in google time; do
  address=$(tofu providers -no-color | grep -o "[^[]*/hashicorp/$provider" | sort -u)
  mkdir -p "$work/plugins/$(dirname "$address")"
  cp -Rs "$tools"/plugins/*/hashicorp/$provider "$work/plugins/$address"
done

tofu fmt -check -recursive -diff
tofu init -input=false -backend=false -plugin-dir="$work/plugins" >/dev/null
tofu validate
tofu test
