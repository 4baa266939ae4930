# negotiate sweep tune/grid.yaml models.default.name=YOUR_MODEL
# K, c_p, β and the critic count, two values each: 16 trials, which mine 4 times and train 8 times.
task: bargain
counterpart: rules
out: runs/sweep-grid
limit: 200
agents: [dmna-no-dpo, dmna]

data:
  generated: 1000

eval:
  quality: false

sweep:
  concurrent: 2
  grid:
    search.simulations: [5, 10]
    search.c_p: [0.5, 1]
    dpo.beta: [0.1, 0.3]
    reflexion.critics: [1, 3]
