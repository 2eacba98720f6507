# shellcheck shell=bash
# Functions for the scripts here and in deploy/, which run from the root of the project.

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# require PROGRAM...
require() {
  local program
  for program; do
    command -v "$program" >/dev/null || fail "$program is not on PATH"
  done
}

# Debian and Ubuntu ship Python without the part of venv that brings pip.
install_venv_module() {
  python3 -c 'import ensurepip' 2>/dev/null && return
  require apt-get
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "as root, run: apt-get install python3-venv"
    apt=(sudo "${apt[@]}")
  fi
  # One unreachable source need not stop the packages from the others.
  "${apt[@]}" update || true
  "${apt[@]}" install -y --no-install-recommends ca-certificates python3-venv
}

# prepare_environment NAME GROUP...: makes build-env/NAME hold these groups of dependencies.txt, and
# puts its programs on PATH.
prepare_environment() {
  local folder=$PWD/build-env/$1 installer=build-env/installer group wanted
  wanted=$(
    echo "$folder"
    for group in "${@:2}"; do sed -n "/^\[$group\]/,/^\[/{/==/p}" dependencies.txt; done
  )
  if [[ $(cat "$folder.stamp" 2>/dev/null) != "$wanted" ]]; then
    echo "Installing the groups ${*:2} of dependencies.txt into build-env/$1"
    if ! "$installer/bin/python" -c 'import rattler' 2>/dev/null; then
      require python3
      install_venv_module
      python3 -m venv --clear "$installer"
      # The last release for Python 3.8 and 3.9 is 0.25.
      "$installer/bin/pip" install --quiet 'py-rattler>=0.25,<=0.30.2'
    fi
    rm -rf "$folder" "$folder.stamp"
    "$installer/bin/python" scripts/environment.py "$folder" "${@:2}"
    echo "$wanted" >"$folder.stamp"
  fi
  PATH=$folder/bin:$PATH
}

# One job per core, as far as the memory allows 2 GiB for each.
job_count() {
  if [[ -n ${CMAKE_BUILD_PARALLEL_LEVEL:-} ]]; then
    echo "$CMAKE_BUILD_PARALLEL_LEVEL"
    return
  fi
  local bytes limit file jobs
  bytes=$(($(awk '$1 == "MemAvailable:" { print $2 }' /proc/meminfo) * 1024))
  for file in /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes; do
    limit=$(cat "$file" 2>/dev/null) || continue
    if [[ $limit != max ]] && ((limit < bytes)); then bytes=$limit; fi
  done
  jobs=$((bytes >> 31))
  echo $((jobs < 1 ? 1 : jobs < $(nproc) ? jobs : $(nproc)))
}

# Makes build/venv, with the Python package installed in place and the tools that check it.
prepare_venv() {
  local stamp=build/venv/inputs.sha256
  sha256sum --check --status "$stamp" 2>/dev/null && return
  build-env/conda/bin/python -m venv build/venv
  build/venv/bin/pip install --quiet --editable 'client/python[test]'
  # The last of these files is generated from the first.
  sha256sum proto/headcount/v1/*.proto client/python/{pyproject.toml,hatch_build.py} \
    client/python/src/headcount/v1/headcount_pb2.py >"$stamp"
}

# free_ports COUNT: consecutive TCP ports that nothing uses, below those that the kernel hands out.
free_ports() {
  local first port
  while true; do
    first=$((20000 + RANDOM % 12000))
    for ((port = first; port < first + $1; port++)); do
      grep -qs "$(printf ':%04X ' "$port")" /proc/net/tcp /proc/net/tcp6 && continue 2
    done
    seq -s ' ' "$first" $((first + $1 - 1))
    return
  done
}

# Keeps the user's own server, tokens and flags away from the programs that a script starts.
forget_settings() {
  unset "${!HEADCOUNT_@}" "${!HEADCOUNTD_@}"
}

# wait_until SECONDS COMMAND...
wait_until() {
  local deadline=$((SECONDS + $1))
  until "${@:2}" &>/dev/null; do
    ((SECONDS < deadline)) || fail "after $1 seconds, still no success from: ${*:2}"
    sleep 0.2
  done
}
