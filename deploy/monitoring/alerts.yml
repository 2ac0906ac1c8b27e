# Prometheus alert rules for a farm whose daemons are scraped as the job "kiln".
groups:
  - name: kiln
    rules:
      - alert: KilnFarmDown
        expr: absent(kiln_draining == 0)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No daemon takes jobs, so launchers compile locally and other clients fail.

      - alert: KilnDaemonDown
        expr: up{job="kiln"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Its log says why it stopped."

      - alert: KilnCacheMismatch
        expr: increase(kiln_cache_verify_mismatches_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            A hit on {{ $labels.instance }} differed from a fresh compile. Change cache-salt on
            every daemon, and report it.

      - alert: KilnSharedCacheRejectsEntries
        expr: increase(kiln_shared_cache_rejected_entries_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.instance }} found wrongly signed entries. The daemons' keys differ, or
            something else writes to the store.

      - alert: KilnSharedCacheDown
        expr: kiln_shared_cache_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} cannot read the shared cache, and hits only its own. Run
            `kiln cache check` on it.

      - alert: KilnSharedCacheDropsWrites
        expr: rate(kiln_shared_cache_dropped_writes_total[5m]) > 0 and kiln_shared_cache_up == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            The shared cache answers {{ $labels.instance }} but does not take all of its writes.
            `kiln cache stats` there has the cause.

      - alert: KilnCacheWritesFail
        expr: rate(kiln_cache_failed_writes_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write to its cache. The disk may be full."

      - alert: KilnOverloaded
        expr: sum(rate(kiln_refusals_total{reason=~"queue_full|connections"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Daemons keep turning calls away. Add daemons or cores.

      - alert: KilnInteractiveJobsWait
        expr: >-
          histogram_quantile(0.9,
            sum by (le) (rate(kiln_queue_wait_seconds_bucket{priority="interactive"}[10m]))) > 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A tenth of interactive jobs wait over two seconds. Give editors their own daemon.

      - alert: KilnJobsCrash
        expr: >-
          sum(rate(kiln_requests_total{outcome="crashed"}[15m]))
            / sum(rate(kiln_requests_total[15m])) > 0.02
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 2% of jobs crash. The log names their modules and callers.

      - alert: KilnWorkersKilled
        expr: >-
          increase(kiln_job_reruns_total[15m]) + increase(kiln_worker_restarts_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: >-
            Something kills the workers of {{ $labels.instance }}, most often the kernel for lack
            of memory. Lower workers or job-memory.

      - alert: KilnCallersUnauthenticated
        expr: sum(rate(kiln_refusals_total{reason="unauthenticated"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Calls keep coming with a missing or wrong token. Launchers then compile locally.

      - alert: KilnMixedCompilers
        expr: count(count by (compiler) (kiln_build_info)) > 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Daemons run different builds, which share no hits. Finish the upgrade.

      - alert: KilnCredentialsStale
        expr: kiln_credentials_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a wrong token or certificate file. Its log says how."

      - alert: KilnCertificateExpires
        expr: kiln_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        labels: {severity: critical}
        annotations:
          summary: The certificate of {{ $labels.instance }} expires within a week. Replace it.
