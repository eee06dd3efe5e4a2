# Installs the programs that the stages use, outside the clone, and puts them on PATH.

conda_packages=(
  kubernetes-server=1.34 kubernetes-client=1.34 etcd=3 kubernetes-helm=4 prometheus=2 actionlint=1.7 shellcheck=0.11 jq=1
)
python_packages=('moto[server]==5.2.7' cfn-lint==1.64.0)

install_tools() {
  local cache=${XDG_CACHE_HOME:-$HOME/.cache}/minion-manager program
  for program in curl openssl python3; do
    command -v "$program" >/dev/null || fail "$program is missing: install it with your system's package manager"
  done

  if ! holds "$cache/conda" "${conda_packages[@]}"; then
    command -v micromamba >/dev/null ||
      fail "micromamba is missing, and is needed to fetch ${conda_packages[*]} from conda-forge:" \
        "see https://mamba.readthedocs.io"
    echo "e2e: installing ${conda_packages[*]} into $cache/conda"
    rm -rf "$cache/conda"
    micromamba create --yes --quiet --prefix "$cache/conda" --channel conda-forge "${conda_packages[@]}"
    echo "${conda_packages[*]}" >"$cache/conda/installed"
  fi

  if ! holds "$cache/venv" "${python_packages[@]}"; then
    echo "e2e: installing ${python_packages[*]} into $cache/venv"
    python3 -m venv --clear "$cache/venv"
    "$cache/venv/bin/pip" install --quiet --disable-pip-version-check "${python_packages[@]}"
    echo "${python_packages[*]}" >"$cache/venv/installed"
  fi

  PATH=$cache/conda/bin:$cache/venv/bin:$cache/promtool:$PATH
  command -v promtool >/dev/null || install_promtool "$cache/promtool"
}

# conda-forge's prometheus lacks it. Unpacking Debian's package needs no root and starts no service.
install_promtool() (
  command -v apt-get >/dev/null || fail "promtool is missing: put the one from a Prometheus release on PATH"
  echo "e2e: installing promtool into $1"
  rm -rf "$1"
  mkdir -p "$1/apt/lists/partial"
  cd "$1/apt"
  local private=(-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD") package=prometheus
  apt-get -qq "${private[@]}" update
  # Since Debian 13 it is a package of its own.
  [[ -z $(apt-cache "${private[@]}" search --names-only '^promtool$') ]] || package=promtool
  apt-get -qq "${private[@]}" download "$package"
  dpkg-deb --extract ./*.deb .
  mv usr/bin/promtool "$1/"
  rm -rf "$1/apt"
)

# holds FOLDER PACKAGE...: whether an install of exactly these finished there.
holds() {
  [[ -f $1/installed && $(<"$1/installed") == "${*:2}" ]]
}
