# negotiate sweep tune/grid.yaml models.default.name=YOUR_MODEL
# K, c_p, β and the critic count, two values each: 16 trials, which mine 4 times and train 8 times.
# Critics change only the words, which the league does not read. For what they are worth, set counterpart=llm.
task: bargain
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
    dpo.beta: [0.25, 0.5]
    reflexion.critics: [1, 3]
