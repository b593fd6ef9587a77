"""The mathematics and the study model: no files, no Prefect, no Dask, no global random state."""

import time

IMPORTED_AT = time.time()  # a source file that changed later may differ from the code that is running
