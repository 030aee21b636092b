from ctxlab.cli.main import main

main()
