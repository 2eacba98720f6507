global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

# Without required_matchers every query would go to Headcount, and a stalled server would hold up
# the alerts about it.
remote_read:
  - required_matchers: {__name__: headcount_distinct}
    <<: &headcount
      url: http://headcount:8411/api/v1/read
      read_recent: true
      filter_external_labels: false
  - {required_matchers: {__name__: headcount_distinct_lower}, <<: *headcount}
  - {required_matchers: {__name__: headcount_distinct_upper}, <<: *headcount}
  - {required_matchers: {__name__: headcount_events}, <<: *headcount}
  - {required_matchers: {__name__: headcount_sum}, <<: *headcount}

scrape_configs:
  # HeadcountDown and HeadcountNotScraped look for this job name.
  - job_name: headcount
    static_configs:
      - targets: ["headcount:9411"]
