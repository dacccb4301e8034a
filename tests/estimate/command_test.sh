#!/usr/bin/env bash
# Usage: command_test.sh PROGRAM
set -u
program=$1
failures=0

# expect STATUS PATTERN INPUT [ARGUMENT...]; INPUT may hold printf's escapes.
expect() {
  local output status
  output=$(printf %b "$3" | "$program" estimate "${@:4}" 2>&1)
  status=$?
  if [[ $status != "$1" || ! $output =~ $2 ]]; then
    echo "estimate ${*:4} on '$3' exited with $status and printed: $output"
    failures=$((failures + 1))
  fi
}

text='The ferry leaves the harbour at six each morning.'
count=$(printf %s "$text" | "$program" estimate)
expect 0 '^(9|1[0-2])$' "$text"
expect 0 "^$count\$" '' <(printf %s "$text")
expect 0 "^$count\$" "\\xEF\\xBB\\xBF$text" -
expect 0 '^0$' ''
expect 2 'UTF-16' '\xFF\xFEh\0i\0'
expect 2 'cannot open missing.txt' '' missing.txt
expect 0 '^\{"input_tokens":[0-9]+,.*"max_output_tokens":50,.*"choices":2\}$' \
  '{"messages":[{"role":"user","content":"Hi"}],"max_tokens":50,"n":2}' --request
expect 0 '"max_output_tokens":0,' '{"input":"Hi"}' --request --model text-embedding-3-small
expect 2 'line 2, column 3' '{"input":\n  oops}' --request
exit "$failures"
