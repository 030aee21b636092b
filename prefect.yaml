# Deploys the wave, the re-run and the health check: see docs/scheduling.md.
# It needs only the installed package, so you can copy it beside your own experiment.
#
#   CTXLAB_EXPERIMENT=experiment.yaml prefect --no-prompt deploy --all
name: ctxlab

# Paths are relative to the folder in which you deploy.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $PWD }}"

definitions:
  pool: &pool
    name: ctxlab
  one-at-a-time: &one-at-a-time
    limit: 1
    collision_strategy: CANCEL_NEW

deployments:
  - name: nightly
    entrypoint: ctxlab.flows.wave.wave
    parameters: {experiment: "{{ $CTXLAB_EXPERIMENT }}", wait: 4h}
    schedules:
      - cron: "0 2 * * *"
    concurrency_limit: *one-at-a-time
    work_pool: *pool

  - name: rerun
    entrypoint: ctxlab.flows.wave.rerun
    parameters: {wait: 30m}
    concurrency_limit: *one-at-a-time
    work_pool: *pool

  - name: health
    entrypoint: ctxlab.flows.health.health
    parameters: {experiment: "{{ $CTXLAB_EXPERIMENT }}"}
    schedules:
      - cron: "30 * * * *"
    concurrency_limit: *one-at-a-time
    work_pool: *pool
