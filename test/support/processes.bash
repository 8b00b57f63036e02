# Background processes, each known by a name and ended by its process id.

# The path, less its suffix, of NAME's files: the test's own, or else those of setup_file.
process_files() {
	local own=${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/.processes/$1
	local shared=$BATS_FILE_TMPDIR/.processes/$1

	if [[ ! -e $own.log && -e $shared.log ]]; then echo "$shared"; else echo "$own"; fi
}

# Where NAME's output goes, since it was last started.
log_of() {
	echo "$(process_files "$1").log"
}

pid_of() {
	cat "$(process_files "$1").pid"
}

# spawn NAME PROGRAM [ARGUMENT...]: not under "run", since the process dies with its parent.
spawn() {
	local files
	files=$(scratch_dir)/.processes/$1
	shift

	mkdir -p "${files%/*}"
	[[ ! -e $files.log ]] || cat "$files.log" >>"$files.earlier"
	: >"$files.log"
	setpriv --pdeathsig KILL "$@" >>"$files.log" 2>&1 3>&- &
	echo $! >"$files.pid"
}

is_running() {
	kill -0 "$(pid_of "$1")" 2>/dev/null
}

has_ended() {
	! is_running "$1"
}

# logged NAME REGEX
logged() {
	grep -Eq -- "$2" "$(log_of "$1")"
}

wait_for_log() {
	wait_until logged "$@"
}

# signal NAME SIGNAL
signal() {
	kill -s "$2" "$(pid_of "$1")"
}

# wait_for_exit NAME: returns its exit status, so call it directly and not under "run".
wait_for_exit() {
	local pid
	pid=$(pid_of "$1")

	wait_until has_ended "$1" || kill -KILL "$pid"
	rm "$(process_files "$1").pid"
	wait "$pid" 2>/dev/null
}

# stop NAME: fails unless it ends cleanly on SIGTERM.
stop() {
	signal "$1" TERM
	wait_for_exit "$1"
}

crash() {
	signal "$1" KILL
	wait_for_exit "$1" || true
}

# Stops what is left and shows the logs, which bats prints if the test has failed. A sanitizer's
# report in any of them fails it.
stop_all() {
	local directory file name
	directory=$(scratch_dir)/.processes

	[[ -d $directory ]] || return 0
	for file in "$directory"/*.pid; do
		[[ -e $file ]] || continue
		# In this order, since a SIGCONT during the leak check at exit hangs the sanitizer.
		kill -CONT "$(<"$file")" 2>/dev/null || :
		kill -TERM "$(<"$file")" 2>/dev/null || :
	done
	for file in "$directory"/*.pid; do
		[[ -e $file ]] || continue
		name=${file##*/}
		wait_for_exit "${name%.pid}" || :
	done
	tail -v -n 30 "$directory"/*.log | cut -c -300
	! grep -r -A 30 -E 'Sanitizer|runtime error:' "$directory"
}
