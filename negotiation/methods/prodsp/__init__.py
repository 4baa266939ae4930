"""ProDSP, PPDPP and TRIP share one way of training: a supervised planner, improved on played dialogues."""
