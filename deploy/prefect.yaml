# `adjbai deploy` registers these. By hand, from a checkout:
#   prefect work-pool create adjbai --type process
#   ADJBAI_DIR=$PWD prefect --no-prompt deploy --prefect-file deploy/prefect.yaml --all
name: adjbai

# The flows come from the installed package, so there is no code to fetch.
pull: []

definitions:
  work_pool: &work_pool
    name: adjbai
    job_variables:
      env:
        # Relative paths start here. Without it they are refused, since a run's own folder is deleted.
        ADJBAI_DIR: "{{ $ADJBAI_DIR }}"
        DO_NOT_TRACK: "1"

deployments:
  - name: on-demand
    entrypoint: adjbai.flows.study.study_flow
    work_pool: *work_pool

  - name: nightly
    description: Advances one large study every night, and stops at the time limit.
    entrypoint: adjbai.flows.study.study_flow
    work_pool: *work_pool
    parameters:
      study: study.toml
      time_limit: 6h
    schedules:
      - cron: "0 1 * * *"  # in UTC
    # No concurrency limit: the store refuses a second writer, and unlike a slot its lock cannot go stale.

  - name: on-demand
    entrypoint: adjbai.flows.summary.summary_flow
    work_pool: *work_pool
