"""Learning a network from fresh rollouts. A team of threads runs this for each agent: see `library.teams`."""
