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
paper: Lee et al. (2025), Table 1, on 14,939 Viola sheets.
published:
  Proposed: {miou: 0.847 ± 0.008, dice: 0.908 ± 0.006, precision: 0.885 ± 0.013, recall: 0.960 ± 0.005}
  Shoaib et al.: {miou: 0.838 ± 0.003, dice: 0.902 ± 0.002, precision: 0.876 ± 0.008, recall: 0.961 ± 0.005}
  Kaur et al.: {miou: 0.829 ± 0.003, dice: 0.898 ± 0.002, precision: 0.872 ± 0.008, recall: 0.954 ± 0.007}
  Hussein et al.: {miou: 0.765 ± 0.003, dice: 0.859 ± 0.002, precision: 0.836 ± 0.007, recall: 0.910 ± 0.005}
