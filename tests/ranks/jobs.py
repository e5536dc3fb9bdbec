"""Starts jobs of several ranks. As a script, it is one rank of a job that runs many cases."""

import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

# The tests may run as root, and with more ranks than cores.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    # Probing for other networks takes most of a small job's time.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
}


@dataclass
class Case:
    """`inputs`, `outputs` and `functions` have an entry for each rank."""

    name: str
    module: Path
    inputs: list
    outputs: list
    functions: list | None = None
    tolerance: float = 0


def mpirun(*words, succeeds=True):
    """Gives all that the job printed."""
    launcher = os.environ.get("TENSMITH_MPIRUN", "mpirun")
    command = ["timeout", "300", launcher, *map(str, words)]
    result = subprocess.run(command, capture_output=True, text=True)
    printed = result.stdout + result.stderr
    assert result.returncode != 124, f"the job hung\n{printed}"
    assert (result.returncode == 0) == succeeds and "Validation" not in printed, printed
    return printed


def check_cases(cases, folder, *flags):
    """All must be for one number of ranks."""
    ranks = len(cases[0].inputs)
    (folder / "cases").write_bytes(pickle.dumps([vars(case) for case in cases]))
    printed = mpirun(*flags, "-n", ranks, sys.executable, __file__, folder)
    for rank in range(ranks):
        results = pickle.loads((folder / f"results{rank}").read_bytes())
        for case, arrays in zip(cases, results, strict=True):
            for n, (got, wanted) in enumerate(zip(arrays, case.outputs[rank], strict=True)):
                place = f"{case.name}: result {n} of rank {rank}"
                assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), place
                if case.tolerance:
                    np.testing.assert_allclose(got, wanted, 0, case.tolerance, err_msg=place)
                else:
                    np.testing.assert_array_equal(got, wanted, err_msg=place)
    return printed


def run_cases(folder):
    import tensmith

    rank, results = tensmith.rank(), []
    for case in pickle.loads((folder / "cases").read_bytes()):
        model = tensmith.load(case["module"], threads=1)
        model = model[case["functions"][rank]] if case["functions"] else model
        # The second call finds the first one's memory.
        model(*map(np.ones_like, case["inputs"][rank]))
        arrays = model(*case["inputs"][rank])
        results.append([arrays] if len(model.outputs) == 1 else arrays or [])
    (folder / f"results{rank}").write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    run_cases(Path(sys.argv[1]))
