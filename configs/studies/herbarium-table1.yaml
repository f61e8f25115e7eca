# Table 1 of the herbarium paper: its network against three others, on ten random splits.
task: herbarium
repeats: 10
split: 60/20/20
by: species
variants:
  Proposed: {arch: multikernel}
  Shoaib et al.: {arch: shoaib}
  Kaur et al.: {arch: kaur}
  Hussein et al.: {arch: hussein}
