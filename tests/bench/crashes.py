"""Kill the server at every commit boundary, and then at random: python -m tests.bench.crashes [KILLS] [SEED]"""

import random
import shutil
import sys
import tempfile
import time
import traceback
from itertools import count
from pathlib import Path

from noircode.testing import ScriptedModel
from tests.crashes.ordeal import Ordeal, zygote


def main(kills=500, seed=1):
    failures = []
    with zygote() as servers, ScriptedModel() as model:

        def crashed(**when):
            folder = Path(tempfile.mkdtemp(prefix="ordeal-"))
            model.reset()
            try:
                return Ordeal(servers, folder, model, **when).run()
            except Exception:
                failures.append(folder)
                print(when, folder, traceback.format_exc(), flush=True)
                return True
            finally:
                if folder not in failures:
                    shutil.rmtree(folder)

        began = time.monotonic()
        crashed()
        length, chance = time.monotonic() - began, random.Random(seed)
        boundaries = next(at for at in count() if not crashed(boundary=at))
        print(f"{boundaries} kills at commit boundaries, {len(failures)} failed", flush=True)
        done = 0
        while done < kills:
            done += crashed(seconds=chance.uniform(0, length))
        print(f"{done} kills at random, {len(failures)} failed in all")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
