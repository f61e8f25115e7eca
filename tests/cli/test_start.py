import subprocess
import sys


def test_predict_starts_without_the_slow_libraries():
    code = "import sys, plantseg.commands.predict; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert b"plantseg.batch.runner" in loaded.split()
    assert not {b"scipy", b"pandas", b"torch", b"matplotlib"} & set(loaded.split())
