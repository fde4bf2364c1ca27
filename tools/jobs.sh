# Steps that run side by side, for `dev` and `.ci/run`. One that fails stops no other, but makes `finish` fail.

job_logs='' job_ids=() job_names=() failed_steps=()

timed() {
  local start=$SECONDS status=0
  echo "== $*"
  # `set -e` has no effect in a function on the left of `||`, so the command gets a subshell of its own.
  set +e
  (set -e && "$@")
  status=$?
  set -e
  echo "== $((SECONDS - start)) s, exit status $status: $*"
  timed_status=$status
}

# step COMMAND...: runs it now.
step() {
  timed "$@"
  ((timed_status == 0)) || failed_steps+=("$*")
}

# start COMMAND...: runs it in the background. `finish` prints its output.
start() {
  [[ -n $job_logs ]] || job_logs=$(mktemp -d)
  trap end_jobs EXIT
  echo "== in the background: $*"
  set -m # a process group of its own, which `end_jobs` can end whole
  (
    timed "$@"
    exit "$timed_status"
  ) </dev/null >"$job_logs/${#job_ids[@]}" 2>&1 &
  set +m
  job_ids+=($!) job_names+=("$*")
}

# Waits for all that was started, and exits if anything has failed.
finish() {
  local i
  for i in "${!job_ids[@]}"; do
    wait "${job_ids[i]}" || failed_steps+=("${job_names[i]}")
    unset 'job_ids[i]'
    cat "$job_logs/$i"
  done
  job_names=()
  ((${#failed_steps[@]})) || return 0
  printf '== FAILED: %s\n' "${failed_steps[@]}" >&2
  exit 1
}

end_jobs() {
  local id
  for id in "${job_ids[@]}"; do kill -- "-$id" 2>/dev/null || true; done
  rm -rf "$job_logs"
}
