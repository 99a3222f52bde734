# shellcheck shell=bash
# Sourced by scripts/up. Reads the user's settings from .env, and keeps the script's own choices apart from them.
#
# The choices stand first, so that a later line wins. The header repeats them, so one that was edited is the user's.

choices_header="# scripts/up chooses these again at each run, unless you edit them or set them below:"
choices=()

# Sets user_lines to .env without the last run's choices.
read_env_file() {
    user_lines=
    [ -e .env ] || return 0
    [ -f .env ] && [ -r .env ] && [ -w .env ] || stop ".env must be a file that you may read and write."
    tr -d '\0' <.env | cmp -s - .env || stop ".env seems to be UTF-16, which Compose cannot read. Save it as UTF-8."
    user_lines=$(awk -v header="$choices_header" '
        NR == 1 { sub(/^\357\273\277/, "") }
        { line = $0; sub(/\r$/, "", line) }
        index(line, header) == 1 { for (n = split(substr(line, length(header) + 1), own, " "); n; n--) chosen[own[n]] = 1; next }
        chosen[line] { chosen[line] = 0; next }
        { print }
    ' .env)
}

assignment_of() {
    echo "^[[:space:]]*(export +)?$1 *[=:] *"
}

# Prints what the user set in the environment or in .env, which may be empty. Fails if they set nothing.
setting() {
    local line
    printenv "$1" && return
    line=$(grep -aE "$(assignment_of "$1")" <<<"$user_lines") || return
    tail -n1 <<<"$line" | tr -d '\r' |
        sed -E "s/$(assignment_of "$1")//; s/ +#.*//; s/ +\$//; s/^\"(.*)\"\$/\\1/; s/^'(.*)'\$/\\1/"
}

setting_or() {
    local value
    value=$(setting "$1") || true
    echo "${value:-$2}"
}

# Settles a variable for this run and for later compose commands, unless .env has the user's own line for it.
settle() {
    export "$1=$2"
    # An empty line means unset, but would win over a choice above it.
    [ -z "$2" ] || user_lines=$(grep -avE "$(assignment_of "$1")(\"\"|'')?[[:space:]]*\$" <<<"$user_lines") || true
    grep -qaE "$(assignment_of "$1")" <<<"$user_lines" || choices+=("$1=$2")
}

# In place, so that the file keeps its owner and its mode.
write_env_file() {
    {
        [ ${#choices[@]} = 0 ] || printf '%s\n' "$choices_header ${choices[*]}" "${choices[@]}"
        [ -z "$user_lines" ] || printf '%s\n' "$user_lines"
    } >.env
}
