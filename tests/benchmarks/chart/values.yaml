readyAfter: 0
greeting: hello
migration:
  enabled: false
test:
  enabled: false
