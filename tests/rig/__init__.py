"""Real processes, ZooKeeper servers and hosts for tests to break."""
