"""report.py PAGE NAME...: uses an `inspect --html` page in headless Chromium, as a reader would.

It zooms down to the kernels, sorts the table, and fails unless each NAME then shows as plain text.
"""

import html
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

READER = """<script>
const names = () => [...document.querySelectorAll("#rows td:first-child")].map(cell => cell.textContent);
const seen = [...document.querySelectorAll("#totals td, #totals code")].map(cell => cell.textContent);
for (let row; (row = document.querySelector("#rows tr")); row.click()) {
  if (!document.querySelector("#map div")) throw "no treemap";
  document.getElementById("name").click();
  const sorted = names();
  if (sorted.join() != [...sorted].sort().join()) throw "not sorted";
  seen.push(...sorted);
  document.getElementById("bytes").click();
  row = document.querySelector("#rows tr");
}
document.querySelector("#trail button").click();
const report = document.body.appendChild(document.createElement("pre"));
report.textContent = [document.querySelectorAll("img").length, ...names(), ...seen].join("\\n");
</script>"""

with tempfile.TemporaryDirectory() as folder:
    page = Path(folder, "page.html")
    page.write_text(Path(sys.argv[1]).read_text() + READER)
    flags = (
        "headless disable-gpu no-first-run disable-background-networking disable-component-update dump-dom"
    )
    flags += " no-sandbox" if os.geteuid() == 0 else ""
    command = [
        "chromium",
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={folder}",
        page.as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
images, *names = html.unescape(re.findall(r"<pre>(.*)</pre>", dom, re.DOTALL)[-1]).split("\n")
assert images == "0" and set(sys.argv[2:]) <= set(names), (images, names[:10])
