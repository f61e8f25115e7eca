# Table 2 and Figure 2 of the herbarium paper: its block against two plainer ones.
task: herbarium
repeats: 10
split: 60/20/20
by: species
variants:
  Proposed: {arch: multikernel}
  Bottleneck: {arch: bottleneck}
  UNet block: {arch: unet-block}
paper: Lee et al. (2025), Table 2, on 14,939 Viola sheets. Their block improved 27 of 36 species.
published:
  Proposed: {miou: 0.847 ± 0.008, dice: 0.908 ± 0.006, precision: 0.885 ± 0.013, recall: 0.960 ± 0.005}
  Bottleneck: {miou: 0.841 ± 0.004, dice: 0.904 ± 0.003, precision: 0.880 ± 0.008, recall: 0.959 ± 0.004}
  UNet block: {miou: 0.839 ± 0.004, dice: 0.903 ± 0.003, precision: 0.877 ± 0.008, recall: 0.961 ± 0.005}
