# A tag such as v0.1.0 publishes ghcr.io/OWNER/minion-manager and the chart oci://ghcr.io/OWNER/charts/minion-manager.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  names:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    outputs:
      registry: ${{ steps.names.outputs.registry }}
      version: ${{ steps.names.outputs.version }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - id: names
        name: Check the tag against the chart, and name what is published
        run: |
          version=$(yq .appVersion deploy/chart/Chart.yaml)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::the tag is $GITHUB_REF_NAME but deploy/chart/Chart.yaml says $version"
            exit 1
          fi
          # A registry takes lower-case names only.
          printf 'registry=ghcr.io/%s\nversion=%s\n' "${GITHUB_REPOSITORY_OWNER,,}" "$version" >>"$GITHUB_OUTPUT"

  image:
    needs: names
    strategy:
      # Native runners: emulation would slow a long compile many times over. It needs about 8 GiB, which the standard
      # runners have for public repositories only.
      matrix:
        include:
          - { arch: amd64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ${{ needs.names.outputs.registry }}/minion-manager:${{ needs.names.outputs.version }}-${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build
        run: docker build --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --tag "$IMAGE" .
      - name: Run the demo in the image
        run: docker run --rm --read-only --network none "$IMAGE" demo
      - name: Push
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$IMAGE"

  publish:
    needs: [names, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    env:
      REGISTRY: ${{ needs.names.outputs.registry }}
      VERSION: ${{ needs.names.outputs.version }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Log in
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
      - name: Join both architectures under one tag
        run: |
          image=$REGISTRY/minion-manager:$VERSION
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Publish the chart, pointing at that image
        run: |
          yq --inplace '.image.repository = strenv(REGISTRY) + "/minion-manager"' deploy/chart/values.yaml
          RUNBOOK=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/docs/alerts.md \
            yq --inplace '.prometheusRule.runbookUrl = strenv(RUNBOOK)' deploy/chart/values.yaml
          helm package deploy/chart --version "$VERSION"
          helm push "minion-manager-$VERSION.tgz" "oci://$REGISTRY/charts"
