# Sourced by the other scripts. `environment FOLDER [EXTRAS]` installs the checkout into a virtual environment inside
# it, and puts that on the PATH. PYTHON chooses the interpreter.

environment() {
    venv="$root/$1"
    # A virtual environment cannot be moved, so its stamp names the checkout too.
    wanted=$(echo "$root" && cat "$root/pyproject.toml")
    if [ ! -x "$venv/bin/python" ] || [ "$wanted" != "$(cat "$venv/stamp" 2>/dev/null)" ]; then
        echo "Installing ahat into $venv" >&2
        "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
            echo "error: ahat needs Python 3.11 or later; name one in PYTHON" >&2
            exit 2
        }
        # Status 1 would read as a refuted claim.
        "${PYTHON:-python3}" -m venv --clear "$venv" || exit 2
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable "$root${2:-}" >&2 || exit 2
        printf '%s\n' "$wanted" >"$venv/stamp"
    fi
    # An editable install has no bytecode. Under PYTHONDONTWRITEBYTECODE every process would compile the source again.
    "$venv/bin/python" -m compileall -q "$root/verify" "$root/models" "$root/specs" >&2 || true
    PATH="$venv/bin:$PATH"
}
