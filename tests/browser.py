"""browser.py SITE ZSTD_TEST_FILES: picks files in the example page, in headless Chromium, as a user would.

What the page offers to save must be what `zstd` decodes, and a file that `zstd` refuses must be called damaged.
WebGPU runs on SwiftShader, which comes with Chromium.
"""

import functools
import hashlib
import http.server
import json
import os
import queue
import random
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
from pathlib import Path

USER = """<!doctype html><iframe src="index.html"></iframe><script type="module">
await new Promise(loaded => addEventListener("load", loaded));
const page = document.querySelector("iframe").contentDocument;
const [picker, status, save] = ["picker", "status", "save"].map(id => page.getElementById(id));
const until = async done => { while (!done()) await new Promise(later => setTimeout(later, 2)); };
const digest = async bytes => [...new Uint8Array(await crypto.subtle.digest("SHA-256", bytes))]
  .map(byte => byte.toString(16).padStart(2, "0")).join("");
const results = {};
await until(() => !status.textContent.startsWith("Starting"));
const start = status.textContent;
for (const name of picker.disabled ? [] : await (await fetch("names.json")).json()) {
  const picked = new DataTransfer();
  picked.items.add(new File([await (await fetch(`files/${encodeURIComponent(name)}`)).blob()], name));
  picker.files = picked.files;
  picker.dispatchEvent(new Event("change"));
  await until(() => !picker.disabled);
  const saved = save.hidden ? null : await digest(await (await fetch(save.href)).arrayBuffer());
  results[name] = { status: status.textContent, saved };
}
await fetch("results", { method: "POST", body: JSON.stringify({ start, results }) });
</script>"""
FLAGS = [
    "--headless",
    "--enable-unsafe-webgpu",
    "--use-webgpu-adapter=swiftshader",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--enable-logging=stderr",
]
TIMEOUT_SECONDS = 300
reports = queue.Queue()


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_POST(self):
        reports.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *arguments):
        pass


def zstd(data, *flags):
    result = subprocess.run(["zstd", "-qc", *flags], input=data, capture_output=True, check=False)
    return result.stdout if result.returncode == 0 else None


def own_files():
    """They reach what zstd's files are too small for: slabs, and a wave of thousands of blocks."""
    chance = random.Random(1)
    words = [chance.randbytes(chance.randrange(1, 12)).hex().encode() for _ in range(5000)]
    text = b" ".join(chance.choices(words, k=1_400_000))
    large = zstd(text, f"--stream-size={len(text)}", "--long")
    small = zstd(text[:3000], "--stream-size=3000")
    return {
        "large.zst": large,
        "no size.ZST": zstd(text[:2_000_000]),
        "many frames.zst": small * 2500,
        "<img src=x>.zst": small,
        "no end mark.zst": large[:-5] + bytes(1) + large[-4:],
        "wrong checksum.zst": small[:-4] + bytes(4),
    }


def conformance_files(folder):
    files = {f"{path.parent.name} {path.name}": path.read_bytes() for path in folder.glob("*valid/*.zst")}
    with tarfile.open(folder / "generated.tar") as archive:
        for member in archive:
            if member.name.endswith(".zst"):
                files[Path(member.name).name] = archive.extractfile(member).read()
    assert len(files) > 300
    return files


def pick_in_chromium(site, files, scratch):
    served = shutil.copytree(site, scratch / "site")
    (served / "files").mkdir()
    for name, content in files.items():
        (served / "files" / name).write_bytes(content)
    (served / "names.json").write_text(json.dumps(list(files)))
    (served / "user.html").write_text(USER)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=served))
    threading.Thread(target=server.serve_forever, daemon=True).start()

    flags = FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else [])
    address = f"http://127.0.0.1:{server.server_port}/user.html"
    log = scratch / "log"
    with log.open("w") as errors:
        browser = subprocess.Popen(
            ["chromium", *flags, f"--user-data-dir={scratch}/profile", address], stderr=errors
        )
    try:
        return reports.get(timeout=TIMEOUT_SECONDS)
    except queue.Empty:
        sys.exit(f"the page did not finish:\n{log.read_text()[-4000:]}")
    finally:
        browser.terminate()
        browser.wait()


def main(site, conformance):
    files = own_files()
    if conformance.is_dir():
        files |= conformance_files(conformance)
    else:
        print("note: $ZSTD_TEST_FILES names no folder, so the conformance set is left out", file=sys.stderr)
    # Chromium's helpers may still be writing to its profile.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        report = pick_in_chromium(site, files, Path(scratch))
    assert report["start"] == "Ready.", report["start"]

    refused = 0
    for name, stored in files.items():
        found = report["results"][name]
        content = zstd(stored, "-d")
        assert found["status"].startswith(f"{name}: "), found
        if content is None:
            assert found["saved"] is None and "damaged" in found["status"], found
            refused += 1
        else:
            assert found["saved"] == hashlib.sha256(content).hexdigest(), found
    print(f"Chromium decoded {len(files) - refused} files and refused {refused}, as zstd does")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
