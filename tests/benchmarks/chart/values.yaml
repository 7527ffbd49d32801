readyAfter: 0
greeting: hello
