"""Opens a page in Chromium, if that is on the PATH."""
import html
import os
import re
import shutil
import subprocess

import support

CHROMIUM = shutil.which("chromium")


def seen(url, folder, *flags):
    """What the page's script left in its body's attribute `data-seen`."""
    browser = subprocess.run(
        [CHROMIUM, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         *["--no-sandbox"] * (os.geteuid() == 0), f"--user-data-dir={folder}/profile",
         *flags, "--dump-dom", url],
        capture_output=True, text=True, timeout=support.PATIENCE_S, check=True)
    return html.unescape(re.search('<body data-seen="(.*?)"', browser.stdout)[1])
