name: Release

# v1.2.3 releases the host and every plugin. plugins/NAME/v1.2.3 releases that plugin alone.
on:
  push:
    tags: ["v[0-9]*", "plugins/*/v[0-9]*"]

permissions:
  contents: write

jobs:
  release:
    # The Linux host links to this system's glibc, so an old one runs in more places.
    runs-on: ubuntu-22.04
    env:
      TAG: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache: false
      - uses: mamba-org/setup-micromamba@v2
      - name: Install the C compiler for linux_arm64
        run: sudo apt-get update && sudo apt-get install --yes gcc-aarch64-linux-gnu
      - name: Build
        run: |
          plugin=
          if [[ $TAG = plugins/* ]]; then plugin=$(cut -d/ -f2 <<<"$TAG"); fi
          version=${TAG##*/}
          make release VERSION="${version#v}" PLUGIN="$plugin"
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          flags=()
          if [[ $TAG = plugins/* ]]; then flags+=(--latest=false); fi
          if [[ ${TAG##*/} = *-* ]]; then flags+=(--prerelease); fi
          gh release create "$TAG" --verify-tag --generate-notes "${flags[@]}" dist/*
