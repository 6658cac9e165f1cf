"""Installs Cornered as a user would, with no extra, then runs a tournament and serves the board.

python3 .ci/check_install.py wheel|sdist|git [PYTHON]
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ("engine", "agents", "experiments")


def run(*command: str | Path, cwd: Path = ROOT) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def new_environment(interpreter: str, folder: Path) -> Path:
    """Returns the folder of its programs."""
    run(interpreter, "-m", "venv", folder)
    return folder / ("Scripts" if os.name == "nt" else "bin")


def built(kind: str, place: Path) -> str:
    if kind == "git":
        return f"git+{ROOT.as_uri()}"
    for name in run("git", "ls-files").splitlines():  # a copy, so as to leave no litter
        (place / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, place / "source" / name)
    python = new_environment(sys.executable, place / "builder") / "python"
    run(python, "-m", "pip", "install", "-q", "build")
    # The wheel is built from the sdist, so it lacks whatever that lacks.
    run(python, "-m", "build", "--quiet", "--outdir", place / "dist", place / "source")
    return str(next((place / "dist").glob({"wheel": "*.whl", "sdist": "*.tar.gz"}[kind])))


def check_files(python: Path, home: Path) -> None:
    where = "import cornered; print(*cornered.__path__)"
    package = Path(run(python, "-c", where, cwd=home).strip())
    sources = run("git", "ls-files", *FOLDERS).splitlines()
    missing = [name for name in sources if not (package / name).is_file()]
    assert sources
    assert not missing, f"not installed: {missing}"


def check_board(cornered: Path, home: Path) -> None:
    command = [cornered, "play", "--port", "0", "--no-browser", "--saves", "games"]
    with subprocess.Popen(command, cwd=home, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://\S+", server.stdout.readline())[0]

            def fetch(path: str, body: object = None) -> bytes:
                data = body and json.dumps(body).encode()
                request = urllib.request.Request(address + path, data)
                request.add_header("Content-Type", "application/json")
                local = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                with local.open(request) as response:
                    return response.read()

            assert b"static/play.js" in fetch("")
            assert b"import" in fetch("static/play.js")
            seats = [{"player": "ladder"}, {"player": "human"}]
            new_game = {"game": "brainy", "seats": seats, "shuffle": False}
            game = json.loads(fetch("api/games", new_game))
            game = json.loads(
                fetch(f"api/games/{game['id']}/advance", {"version": game["version"]})
            )
            assert game["turns"][0]["actions"][0].startswith("wall")
        finally:
            server.kill()


def main(kind: str = "wheel", interpreter: str = sys.executable) -> None:
    with tempfile.TemporaryDirectory() as folder:
        place, home = Path(folder), Path(folder, "home")
        for name in FOLDERS:  # a user's own, which must not be taken for ours
            (home / name).mkdir(parents=True)
            (home / name / "__init__.py").write_text(f"raise SystemExit('imported ./{name}')")
        scripts = new_environment(interpreter, place / "env")
        run(scripts / "python", "-m", "pip", "install", "-q", "--no-compile", built(kind, place))
        check_files(scripts / "python", home)
        match = (
            "tournament --game brainy --agent net:sims=100 --agent random --games 10 --workers 2"
        )
        print(run(scripts / "cornered", *match.split(), "--out", "run", cwd=home))
        best = json.loads((home / "run" / "results.json").read_text())["standings"][0]
        assert (best["agent"], best["forfeits"]) == ("net:sims=100", 0), best
        check_board(scripts / "cornered", home)
    print(f"The {kind} install works.")


if __name__ == "__main__":
    main(*sys.argv[1:])
