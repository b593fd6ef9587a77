"""Why an algorithm errs: erring trials, the ways into which they fall, and a sentence for each way."""
