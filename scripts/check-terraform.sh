#!/usr/bin/env bash
# Checks infra/terraform offline, with OpenTofu and the Google provider from conda-forge. The bundles must be built.
set -euo pipefail
cd "$(dirname "$0")/../infra/terraform"

tools="${XDG_CACHE_HOME:-$HOME/.cache}/wakeline/opentofu"
if [ ! -x "$tools/bin/tofu" ]; then
  conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "checking the Terraform module needs micromamba, mamba or conda" >&2
    exit 1
  }
  "$conda" create --yes --quiet --prefix "$tools" --override-channels -c conda-forge 'opentofu>=1.11' 'terraform-provider-google=7'
fi

work=$(mktemp -d)
trap 'rm -rf "$work" .terraform.lock.hcl' EXIT
export TF_DATA_DIR="$work/data" TF_CLI_CONFIG_FILE="$work/empty.tfrc" PATH="$tools/bin:$PATH"
touch "$TF_CLI_CONFIG_FILE"

# The package files the provider under Terraform's address, and OpenTofu looks under its own.
address=$(tofu providers -no-color | grep -om1 '[^[]*/hashicorp/google')
mkdir -p "$work/plugins/$(dirname "$address")"
cp -Rs "$tools"/plugins/*/hashicorp/google "$work/plugins/$address"

tofu fmt -check -recursive -diff
tofu init -input=false -backend=false -plugin-dir="$work/plugins" >/dev/null
tofu validate
tofu test
