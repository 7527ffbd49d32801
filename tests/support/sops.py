"""The real sops, with an age key that is made on the spot."""

import os
import subprocess

from tests.support.programs import program_folder


class Sops:
    def __init__(self, folder):
        self.folder = folder
        self.programs = program_folder("go-sops", "3.13.1")
        self.key = folder / "age.key"
        self.recipient = self.new_key(self.key)

    @staticmethod
    def new_key(path):
        """Returns its public half."""
        keygen = program_folder("age", "1.3.1") / "age-keygen"
        subprocess.run([keygen, "-o", path], capture_output=True, check=True)
        return subprocess.run([keygen, "-y", path], capture_output=True, text=True, check=True).stdout.strip()

    def environment(self, env):
        path = os.pathsep.join([str(self.programs), env["PATH"]])
        return {**env, "PATH": path, "SOPS_AGE_KEY_FILE": str(self.key)}

    def encrypt(self, name, text, *flags):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        command = [self.programs / "sops", "--encrypt", "--in-place", f"--age={self.recipient}", *flags, path]
        subprocess.run(command, capture_output=True, check=True, env={"HOME": str(self.folder)}, cwd=self.folder)
        return path
