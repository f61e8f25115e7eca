# Table 2 and Figure 2 of the herbarium paper: its block against two plainer ones.
task: herbarium
repeats: 10
split: 60/20/20
by: species
variants:
  Proposed: {arch: multikernel}
  Bottleneck: {arch: bottleneck}
  UNet block: {arch: unet-block}
