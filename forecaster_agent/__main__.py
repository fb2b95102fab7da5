from forecaster_agent.cli import main

raise SystemExit(main())
