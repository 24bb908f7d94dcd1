"""The `deciban` command, with 5 ms added to each commit."""

import time

from deciban.cli.main import main
from deciban.storage.store import Store

write = Store.write


def write_slowly(store, commit):
    write(store, commit)
    time.sleep(0.005)


Store.write = write_slowly
main()
