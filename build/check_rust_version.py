"""Fails if a crate in the lock file asks for a later Rust than cusafe states.

Clippy holds cusafe's own code to that version's library. Neither check sees newer syntax.
"""

import json
import subprocess
import sys

metadata = subprocess.check_output(["cargo", "metadata", "--format-version=1", "--all-features"])
needs = {
    (package["name"], package["version"]): [
        int(part) for part in package["rust_version"].split(".")
    ]
    for package in json.loads(metadata)["packages"]
    if package["rust_version"]
}
(stated,) = (version for (name, _), version in needs.items() if name == "cusafe")
if later := [crate for crate, version in needs.items() if version[:2] > stated[:2]]:
    sys.exit(f"these need a later Rust than cusafe states: {later}")
