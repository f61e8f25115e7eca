# A model's review of the sheets and of the teacher's outlines. Other sheets are left out.
#
# foliage: simple, compound, narrow, none (there are no blades) or unknown.
# outlined: the teacher is asked for outlines. val: the sheet is kept from training.
# Each point (x, y) lies in an outline that is no whole blade:
#   other: a flower, fruit, root or stem      part: a blade that is torn, folded or covered
#   unsure: several blades, or a piece of one not_plant: paper, a ruler or a photograph
piperaceae/images/0manekiaCRI006138.jpg: {foliage: simple, outlined: true, unsure: [[201, 152]]}
piperaceae/images/102ottoniaFLOR0015968.jpg: {foliage: simple, outlined: true}
piperaceae/images/104ottoniaFLOR0022573.jpg: {foliage: simple, outlined: true, unsure: [[178, 192]], part: [[348, 439], [91, 629]]}
piperaceae/images/106ottoniaFLOR0022586.jpg: {foliage: simple, outlined: true, other: [[173, 351]], unsure: [[362, 383], [209, 305], [261, 349]], part: [[99, 315]]}
piperaceae/images/113ottoniaFLOR0024873.jpg: {foliage: simple, outlined: true, other: [[194, 417], [147, 468]], unsure: [[55, 469], [117, 399]]}
piperaceae/images/116ottoniaHUEM000009830.jpg: {foliage: simple, outlined: true, val: true}
piperaceae/images/117ottoniaHUEM000010115.jpg: {foliage: simple, outlined: true, other: [[193, 602]], unsure: [[164, 220]], part: [[124, 300]]}
piperaceae/images/11manekiaFURB37076.jpg: {foliage: simple, outlined: true, part: [[193, 84], [205, 481], [254, 283]]}
piperaceae/images/123ottoniaSP001453.jpg: {foliage: simple, outlined: true, unsure: [[209, 181], [295, 316], [159, 100]], part: [[209, 236]]}
piperaceae/images/129ottoniaSPF00115472.jpg: {foliage: simple, outlined: true, unsure: [[285, 326], [162, 61]]}
piperaceae/images/132ottoniaSPF00183954.jpg: {foliage: simple, outlined: true, unsure: [[162, 141], [202, 165]], part: [[363, 235], [373, 359]]}
piperaceae/images/135ottoniaUEC144284.jpg: {foliage: simple, outlined: true, unsure: [[204, 206], [102, 65]], part: [[426, 219], [239, 422], [373, 459], [125, 547]]}
piperaceae/images/138ottoniaUEC146277.jpg: {foliage: simple, outlined: true, unsure: [[131, 334]], part: [[390, 341]]}
piperaceae/images/141ottoniaUEC149318.jpg: {foliage: simple, outlined: true, unsure: [[177, 202]], part: [[464, 297]]}
piperaceae/images/164peperomiaALCB002280.jpg: {foliage: simple, outlined: true, unsure: [[321, 206], [114, 254]]}
piperaceae/images/17manekiaFURB37082.jpg: {foliage: simple, outlined: true, part: [[302, 178], [359, 191], [306, 276], [115, 310]]}
piperaceae/images/185peperomiaBHCB052408.jpg: {foliage: simple, outlined: true, unsure: [[296, 363], [234, 263], [186, 232], [395, 492], [209, 57], [133, 250]]}
piperaceae/images/227piperALCB002451.jpg: {foliage: simple, outlined: true, other: [[201, 341]], part: [[121, 338]]}
piperaceae/images/230piperALCB002454.jpg: {foliage: simple, outlined: true, unsure: [[191, 98], [261, 182]], part: [[162, 313]]}
piperaceae/images/233piperALCB002457.jpg: {foliage: simple, outlined: true, unsure: [[406, 108], [59, 234], [129, 311], [327, 318], [311, 374], [295, 402], [238, 483], [220, 510], [170, 415], [248, 437]], part: [[347, 151], [101, 419], [336, 491], [38, 536], [213, 327]]}
piperaceae/images/236piperALCB002460.jpg: {foliage: simple, outlined: true, unsure: [[293, 211]]}
piperaceae/images/239piperALCB002463.jpg: {foliage: simple, outlined: true, unsure: [[357, 171]], part: [[198, 130], [258, 123], [131, 415], [320, 514]]}
piperaceae/images/243piperALCB002467.jpg: {foliage: simple, outlined: true, val: true, part: [[313, 340], [76, 336], [38, 208], [193, 253]]}
piperaceae/images/246piperALCB002470.jpg: {foliage: simple, outlined: true, unsure: [[292, 117]], part: [[65, 349], [328, 179]]}
piperaceae/images/249piperALCB002473.jpg: {foliage: simple, outlined: true}
piperaceae/images/253piperALCB002477.jpg: {foliage: simple, outlined: true, part: [[274, 111], [150, 481]]}
piperaceae/images/255piperALCB002723.jpg: {foliage: simple, outlined: true, val: true, unsure: [[233, 280], [216, 311], [333, 277]], part: [[91, 259], [268, 153]]}
piperaceae/images/257piperBHCB201680.jpg: {foliage: simple, outlined: true, part: [[274, 545]]}
piperaceae/images/263piperCEN00081964.jpg: {foliage: simple, outlined: true, unsure: [[394, 353]], part: [[298, 185], [146, 298]]}
piperaceae/images/264piperCEN00088044.jpg: {foliage: simple, outlined: true, unsure: [[235, 188]]}
piperaceae/images/273piperG00206863.jpg: {foliage: simple, outlined: true, unsure: [[264, 41], [228, 453], [432, 453], [312, 518], [294, 491], [118, 642], [155, 686]]}
piperaceae/images/276piperINPA0010567.jpg: {foliage: simple, outlined: true, other: [[199, 351]]}
piperaceae/images/282piperINPA0167810.jpg: {foliage: simple, outlined: true, part: [[151, 226], [304, 134]]}
piperaceae/images/289piperNL-U1483237.jpg: {foliage: simple, outlined: true, unsure: [[410, 122], [381, 310]], part: [[181, 135], [279, 126]]}
piperaceae/images/292piperNL-U1490117.jpg: {foliage: simple, outlined: true, unsure: [[313, 322], [403, 198]]}
piperaceae/images/301pothomorpheALCB002718.jpg: {foliage: simple, outlined: true, other: [[238, 376], [187, 412]]}
piperaceae/images/306pothomorpheHUTO001536.jpg: {foliage: simple, outlined: true, val: true, unsure: [[307, 380]], part: [[356, 519], [428, 380]]}
piperaceae/images/323pothomorpheNL-U0061501.jpg: {foliage: simple, outlined: true, val: true, unsure: [[151, 79], [242, 363], [336, 660]]}
piperaceae/images/327pothomorpheNL-U1478406.jpg: {foliage: simple, outlined: true, other: [[61, 255]]}
piperaceae/images/334pothomorpheNL-U1478414.jpg: {foliage: simple, outlined: true, val: true, unsure: [[236, 233]]}
piperaceae/images/337pothomorpheNL-U1478424.jpg: {foliage: simple, outlined: true, part: [[250, 219]]}
piperaceae/images/351pothomorpheNY00194352_01.jpg: {foliage: simple, outlined: true, val: true, part: [[312, 286]]}
piperaceae/images/50manekiaSPF00100458.jpg: {foliage: simple, outlined: true, part: [[134, 112], [345, 112], [395, 164]]}
piperaceae/images/53manekiaSPF00164665.jpg: {foliage: simple, outlined: true, other: [[291, 75]], unsure: [[202, 181]]}
piperaceae/images/76ottoniaCRI005890.jpg: {foliage: simple, outlined: true, val: true}
piperaceae/images/79ottoniaCRI006083.jpg: {foliage: simple, outlined: true, part: [[318, 510], [281, 191]]}
piperaceae/images/8manekiaFURB37072.jpg: {foliage: simple, outlined: true, part: [[120, 363]]}
unlabelled/aix/AIX011678.jpg: {foliage: narrow}
unlabelled/aix/AIX011680.jpg: {foliage: simple, outlined: true, other: [[247, 62]], unsure: [[460, 67]]}
unlabelled/aix/AIX011682.jpg: {foliage: narrow}
unlabelled/aix/AIX011683.jpg: {foliage: narrow}
unlabelled/aix/AIX011695.jpg: {foliage: simple, outlined: true, other: [[124, 165], [310, 419], [77, 342], [398, 227]], unsure: [[168, 338], [263, 263], [305, 268], [218, 305], [294, 245]]}
unlabelled/aix/AIX011701.jpg: {foliage: simple, outlined: true, part: [[132, 372]]}
unlabelled/aix/AIX011706.jpg: {foliage: narrow}
unlabelled/aix/AIX011712.jpg: {foliage: narrow}
unlabelled/aix/AIX019161.jpg: {foliage: narrow}
unlabelled/aix/AIX019162.jpg: {foliage: narrow}
unlabelled/aix/AIX019163.jpg: {foliage: narrow}
unlabelled/aix/AIX019169.jpg: {foliage: narrow}
unlabelled/aix/AIX019172.jpg: {foliage: narrow}
unlabelled/aix/AIX019186.jpg: {foliage: narrow}
unlabelled/aix/AIX019187.jpg: {foliage: simple, outlined: true, unsure: [[157, 221]]}
unlabelled/aix/AIX019192.jpg: {foliage: simple, outlined: true, unsure: [[329, 713]]}
unlabelled/aix/AIX019196.jpg: {foliage: narrow, val: true}
unlabelled/aix/AIX019197.jpg: {foliage: narrow}
unlabelled/aix/AIX019198.jpg: {foliage: narrow}
unlabelled/buspark-ocr/chinese_3.jpg: {foliage: compound, outlined: true, other: [[167, 399]], unsure: [[125, 159], [288, 303]]}
unlabelled/buspark-ocr/chinese_4.jpg: {foliage: none}
unlabelled/buspark-ocr/chinese_5.jpg: {foliage: narrow}
unlabelled/buspark-ocr/chinese_6.jpg: {foliage: compound, outlined: true, other: [[228, 348], [282, 355]]}
unlabelled/buspark-ocr/chinese_7.jpg: {foliage: compound, outlined: true, unsure: [[227, 148], [239, 226], [218, 363], [289, 274]]}
unlabelled/buspark-ocr/cyrillic_1.jpg: {foliage: narrow}
unlabelled/buspark-ocr/cyrillic_10.jpg: {foliage: narrow}
unlabelled/buspark-ocr/cyrillic_2.jpg: {foliage: narrow}
unlabelled/buspark-ocr/cyrillic_3.jpg: {foliage: narrow}
unlabelled/buspark-ocr/cyrillic_4.jpg: {foliage: narrow}
unlabelled/buspark-ocr/cyrillic_5.jpg: {foliage: narrow, val: true}
unlabelled/buspark-ocr/cyrillic_6.jpg: {foliage: narrow}
unlabelled/buspark-ocr/cyrillic_7.jpg: {foliage: narrow}
unlabelled/buspark-ocr/cyrillic_8.jpg: {foliage: none, outlined: true}
unlabelled/buspark-ocr/cyrillic_9.jpg: {foliage: narrow}
unlabelled/buspark-ocr/gbif_1317726996.jpg: {foliage: simple, outlined: true, other: [[207, 703], [255, 683], [233, 677]]}
unlabelled/buspark-ocr/gbif_1317840733.jpg: {foliage: narrow}
unlabelled/buspark-ocr/gbif_1318027385.jpg: {foliage: simple, outlined: true, other: [[289, 236], [124, 276], [393, 464]], unsure: [[672, 454], [271, 1030], [266, 933]], part: [[475, 775], [164, 737]]}
unlabelled/buspark-ocr/gbif_1318212360.jpg: {foliage: compound}
unlabelled/buspark-ocr/gbif_1318293083.jpg: {foliage: simple, outlined: true, other: [[161, 269], [100, 527], [119, 917], [187, 618], [106, 720], [82, 719], [149, 786], [110, 689]], part: [[530, 473]]}
unlabelled/connecticut/Aquilegia_canadensis.27761.7563.jpg: {foliage: compound}
unlabelled/connecticut/Aquilegia_canadensis.8164.10912.jpg: {foliage: compound}
unlabelled/connecticut/Aquilegia_canadensis.8348.34620.jpg: {foliage: compound, outlined: true, other: [[128, 280], [259, 237], [225, 341], [353, 204], [453, 182], [629, 100], [658, 275], [777, 251], [387, 402]]}
unlabelled/connecticut/Geranium_maculatum.17348.22101.jpg: {foliage: simple, outlined: true, other: [[759, 304]], unsure: [[344, 103], [142, 202], [628, 441], [761, 201], [552, 410], [393, 188], [240, 107], [563, 299]]}
unlabelled/connecticut/Geranium_maculatum.19085.23717.jpg: {foliage: simple, outlined: true, other: [[342, 1026], [275, 369]], unsure: [[540, 797], [524, 513]]}
unlabelled/connecticut/Geranium_maculatum.27913.3363.jpg: {foliage: simple, outlined: true, other: [[817, 178]], unsure: [[333, 80], [797, 537]]}
unlabelled/connecticut/Geranium_maculatum.41417.1628.jpg: {foliage: simple, outlined: true, other: [[700, 202], [401, 295], [431, 1026]]}
unlabelled/connecticut/Geranium_robertianum.26737.6210.jpg: {foliage: compound}
unlabelled/connecticut/Hemerocallis_fulva.346211.2301.jpg: {foliage: none, outlined: true}
unlabelled/connecticut/Hemerocallis_fulva.64717.2497.jpg: {foliage: none, outlined: true}
unlabelled/connecticut/Hemerocallis_fulva.65451.2722.jpg: {foliage: narrow}
unlabelled/connecticut/Impatiens_capensis.10808.34198.jpg: {foliage: simple, outlined: true, unsure: [[285, 379], [309, 345], [224, 710], [726, 88], [776, 294], [176, 470], [281, 181], [645, 115], [282, 456]]}
unlabelled/connecticut/Impatiens_capensis.10810.34646.jpg: {foliage: simple, outlined: true, other: [[386, 578]], unsure: [[528, 772], [611, 860], [498, 845], [383, 750], [779, 718], [792, 253], [178, 193], [128, 271], [196, 314], [217, 639], [391, 906], [375, 361], [431, 850], [423, 414]]}
unlabelled/connecticut/Iris_pseudacorus.16883.18980.jpg: {foliage: narrow}
unlabelled/connecticut/Iris_pseudacorus.18527.22046.jpg: {foliage: narrow}
unlabelled/connecticut/Iris_pseudacorus.24580.8662.jpg: {foliage: narrow}
unlabelled/connecticut/Iris_pseudacorus.7115.38209.jpg: {foliage: narrow, val: true}
unlabelled/field-museum/0002_V0576008F.jpg: {foliage: none}
unlabelled/field-museum/0003_V0576279F.jpg: {foliage: narrow}
unlabelled/field-museum/0005_V0577892F.jpg: {foliage: narrow}
unlabelled/field-museum/0007_V0574052F.jpg: {foliage: narrow}
unlabelled/field-museum/0009_C0644079F.jpg: {foliage: compound}
unlabelled/field-museum/0009_V0597557F.jpg: {foliage: simple, outlined: true, other: [[282, 462], [200, 212]], unsure: [[529, 399]]}
unlabelled/field-museum/0010_V0075836F.jpg: {foliage: compound, outlined: true, unsure: [[692, 577], [754, 566], [790, 617], [690, 642], [800, 679], [706, 732], [637, 746]], part: [[155, 150], [322, 249]]}
unlabelled/field-museum/0010_V0594376F.jpg: {foliage: compound, outlined: true, unsure: [[449, 483], [298, 460], [494, 186], [717, 572], [321, 358], [507, 237], [369, 635], [276, 313], [173, 465], [271, 509], [373, 412], [282, 576], [436, 363], [370, 486], [314, 414], [761, 588], [401, 441], [243, 621], [478, 314], [216, 663], [609, 693]]}
unlabelled/field-museum/C0601700F.jpg: {foliage: compound}
unlabelled/field-museum/C0604087F.jpg: {foliage: compound, val: true}
unlabelled/field-museum/C0604903F.jpg: {foliage: compound}
unlabelled/field-museum/C0605590F.jpg: {foliage: compound}
unlabelled/field-museum/C0607530F.jpg: {foliage: compound}
unlabelled/field-museum/C0608350F.jpg: {foliage: compound}
unlabelled/field-museum/C0608352F.jpg: {foliage: compound}
unlabelled/field-museum/C0608894F.jpg: {foliage: compound}
unlabelled/field-museum/C0609914F.jpg: {foliage: compound}
unlabelled/field-museum/C0610216F.jpg: {foliage: compound}
unlabelled/field-museum/C0610574F.jpg: {foliage: compound}
unlabelled/field-museum/C0611253F.jpg: {foliage: narrow}
unlabelled/field-museum/C0611255F.jpg: {foliage: narrow}
unlabelled/field-museum/C0612463F.jpg: {foliage: narrow}
unlabelled/field-museum/C0612464F.jpg: {foliage: narrow}
unlabelled/harvard/Bulbostylis_capillaris_L._Kunth_ex_C.B.Clarke74.jpg: {foliage: narrow}
unlabelled/harvard/Cardamine_impatiens_L.54.jpg: {foliage: compound, val: true}
unlabelled/harvard/Carex_crinita_var._brevicrinis_Fernald23.jpg: {foliage: simple, outlined: true, unsure: [[209, 217]]}
unlabelled/harvard/Carex_deflexa_Hornem.27.jpg: {foliage: narrow, val: true}
unlabelled/harvard/Carex_hirta_L.29.jpg: {foliage: narrow}
unlabelled/harvard/Carex_spicata_Huds.26.jpg: {foliage: narrow}
unlabelled/harvard/Carex_tonsa_Fernald_E.P.Bicknell24.jpg: {foliage: narrow}
unlabelled/harvard/Chamaecrista_fasciculata_Michx._Greene6.jpg: {foliage: compound}
unlabelled/harvard/Commelina_communis_L.51.jpg: {foliage: simple, outlined: true, other: [[102, 478], [225, 469]], unsure: [[291, 162], [180, 121], [303, 280], [280, 359]]}
unlabelled/harvard/Coreopsis_verticillata_L.41.jpg: {foliage: narrow}
unlabelled/harvard/Corylus_avellana_L.86.jpg: {foliage: simple, outlined: true, other: [[208, 207], [194, 362], [118, 207]]}
unlabelled/harvard/Cyperus_filicinus_Vahl64.jpg: {foliage: narrow}
unlabelled/harvard/Cyperus_strigosus_L.68.jpg: {foliage: narrow}
unlabelled/harvard/Eleocharis_quadrangulata_Michx._Roem._Schult.61.jpg: {foliage: narrow}
unlabelled/harvard/Epifagus_virginiana_L._Barton79.jpg: {foliage: none}
unlabelled/harvard/Eragrostis_pectinacea_Michx._Nees_ex_Steud.59.jpg: {foliage: narrow}
unlabelled/harvard/Euphorbia_nutans_Lagasca72.jpg: {foliage: simple, outlined: true, unsure: [[392, 326], [362, 361], [381, 350]]}
unlabelled/harvard/Fallopia_ciliinodis_Michx._Holub31.jpg: {foliage: simple, outlined: true, unsure: [[257, 492], [244, 543], [386, 423], [212, 574], [163, 584], [273, 513]]}
unlabelled/harvard/Hieracium_maculatum_Sm.47.jpg: {foliage: simple, outlined: true, other: [[362, 101], [293, 153], [394, 238]], unsure: [[105, 400], [161, 403]]}
unlabelled/harvard/Juncus_acuminatus_Michx.78.jpg: {foliage: narrow}
unlabelled/harvard/Kummerowia_striata_Thunb._Schindl.77.jpg: {foliage: compound}
unlabelled/harvard/Lepidium_didymum_L.62.jpg: {foliage: narrow}
unlabelled/harvard/Moehringia_lateriflora_L._Fenzl98.jpg: {foliage: simple, outlined: true, unsure: [[110, 196], [122, 418], [301, 164], [100, 277], [136, 342]]}
unlabelled/harvard/Muhlenbergia_tenuiflora_Willd._Britton_Sterns_Poggenb.37.jpg: {foliage: narrow}
unlabelled/harvard/Oxalis_articulata_Savigny14.jpg: {foliage: compound, outlined: true, other: [[152, 138], [195, 578]], unsure: [[319, 135], [365, 174], [251, 263], [323, 253], [186, 311], [373, 237], [168, 377]]}
unlabelled/harvard/Oxalis_brasiliensis_Lodd._ex_Hildebr.16.jpg: {foliage: compound}
unlabelled/harvard/Panicum_capillare_L.65.jpg: {foliage: narrow}
unlabelled/harvard/Pistia_stratiotes_L.85.jpg: {foliage: simple, outlined: true, unsure: [[130, 266], [260, 323], [234, 370], [240, 492], [309, 233], [122, 600], [294, 170], [174, 436]]}
unlabelled/harvard/Plantago_maritima_subsp._juncoides_Lam._Hult_n19.jpg: {foliage: narrow}
unlabelled/harvard/Plantago_pusilla_Nutt.18.jpg: {foliage: narrow}
unlabelled/harvard/Prosopis_velutina_Wooton42.jpg: {foliage: compound}
unlabelled/harvard/Prosopis_velutina_Wooton44.jpg: {foliage: compound}
unlabelled/harvard/Prunus_caroliniana_Mill._Aiton87.jpg: {foliage: simple, outlined: true, unsure: [[197, 212], [348, 246], [195, 237]]}
unlabelled/harvard/Prunus_umbellata_Elliott11.jpg: {foliage: none, outlined: true}
unlabelled/harvard/Robinia_hispida_var._nana_Elliott_DC.96.jpg: {foliage: compound, outlined: true, val: true, unsure: [[269, 355], [347, 278]]}
unlabelled/harvard/Ruppia_maritima_L.58.jpg: {foliage: narrow}
unlabelled/harvard/Salix_bebbiana_Sarg.28.jpg: {foliage: simple, outlined: true, other: [[366, 199], [233, 312], [300, 324], [335, 338]], unsure: [[164, 313], [178, 169], [230, 229], [235, 463], [238, 520]]}
unlabelled/harvard/Selaginella_rupestris_L._Spring35.jpg: {foliage: narrow}
unlabelled/harvard/Spergularia_marina_L._Griseb.92.jpg: {foliage: narrow, val: true}
unlabelled/harvard/Spiranthes_ochroleuca_Rydb._Rydb.75.jpg: {foliage: none, outlined: true}
unlabelled/harvard/Strophostyles_helvola_L._Elliott55.jpg: {foliage: compound, outlined: true, unsure: [[241, 514], [84, 265], [178, 327], [398, 153], [238, 252]]}
unlabelled/harvard/Tamarix_L.91.jpg: {foliage: narrow}
unlabelled/leafmachine-photos/Aceraceae_Acer_saccharinum.jpg: {foliage: simple, outlined: true, unsure: [[213, 373], [312, 645], [183, 511]]}
unlabelled/leafmachine-photos/Asteraceae_Gutierrezia_sarothrae.jpg: {foliage: narrow}
unlabelled/leafmachine-photos/Betulaceae_Corylus_cornuta.jpg: {foliage: simple, outlined: true, other: [[352, 384]], part: [[680, 587]]}
unlabelled/leafmachine-photos/Fabaceae_Desmodium_viridiflorum.jpg: {foliage: compound, outlined: true, unsure: [[329, 586], [299, 862], [440, 796], [397, 847], [361, 974]], part: [[530, 336]]}
unlabelled/leafmachine-photos/Rhamnaceae_Berchemia_scandens.jpg: {foliage: simple, outlined: true, unsure: [[221, 308], [175, 242], [168, 300], [791, 615], [781, 335], [773, 394], [496, 811], [659, 774], [613, 700], [353, 574]], part: [[447, 832]]}
unlabelled/leafmachine-scans/Aceraceae_Negundo_aceroides.jpg: {foliage: compound, outlined: true, val: true, unsure: [[600, 634], [477, 583], [368, 565], [463, 639], [319, 659], [368, 688], [232, 667], [307, 353]]}
unlabelled/leafmachine-scans/Asteraceae_Arnica_amplexicaulis.jpg: {foliage: simple, outlined: true, val: true, other: [[170, 250], [121, 295], [332, 428], [357, 495], [349, 616]], unsure: [[250, 1142]]}
unlabelled/leafmachine-scans/Asteraceae_Helianthus_pumilus.jpg: {foliage: simple, outlined: true, val: true, other: [[619, 251], [643, 372]]}
unlabelled/leafmachine-scans/Fabaceae_Desmodium_rotundifolium.jpg: {foliage: compound, outlined: true, val: true, other: [[350, 776], [359, 676]], unsure: [[223, 870]]}
unlabelled/leafmachine-scans/Fabaceae_Vicia_gigantea.jpg: {foliage: compound, val: true}
unlabelled/leafmachine-scans/Fagaceae_Quercus_incana.jpg: {foliage: simple, outlined: true, val: true, unsure: [[472, 849], [396, 804], [363, 1148], [710, 512], [188, 676], [346, 255], [401, 154]]}
unlabelled/leafmachine-scans/Fagaceae_Quercus_velutina.jpg: {foliage: simple, outlined: true, val: true}
unlabelled/leafmachine-scans/Oleaceae_Jasminum_multiflorum.jpg: {foliage: simple, outlined: true, val: true, other: [[545, 442], [538, 766]], unsure: [[564, 521], [592, 838]]}
unlabelled/leafmachine-scans/Pinaceae_Picea_pungens.jpg: {foliage: narrow, val: true}
unlabelled/leafmachine-scans/Poaceae_Aira_elegans.jpg: {foliage: narrow, val: true}
unlabelled/leafmachine-scans/Poaceae_Phalaroides_arundinacea.jpg: {foliage: narrow, val: true}
unlabelled/new-york/NY_00499088.jpg: {foliage: narrow}
unlabelled/new-york/NY_00641566.jpg: {foliage: simple, outlined: true, unsure: [[439, 398], [444, 511], [496, 402], [484, 488], [223, 621], [299, 362], [344, 505], [482, 288], [555, 346]]}
unlabelled/new-york/NY_01334354.jpg: {foliage: narrow}
unlabelled/new-york/NY_01334383.jpg: {foliage: simple, outlined: true, unsure: [[618, 208], [188, 729], [348, 933], [386, 638]]}
unlabelled/new-york/NY_01497992.jpg: {foliage: simple, outlined: true, other: [[415, 804]], unsure: [[316, 1074], [144, 348]]}
unlabelled/new-york/NY_01498134.jpg: {foliage: narrow}
unlabelled/new-york/NY_01498139.jpg: {foliage: narrow}
unlabelled/new-york/NY_01498155.jpg: {foliage: unknown, outlined: true, unsure: [[323, 402], [617, 541]]}
unlabelled/recolnat/ALF032721.jpg: {foliage: simple, outlined: true, unsure: [[298, 1011], [405, 120], [368, 437], [482, 130], [692, 65], [328, 235], [400, 764], [550, 224], [249, 958], [625, 72], [345, 785], [467, 312], [399, 350]]}
unlabelled/recolnat/ALF032741.jpg: {foliage: simple, outlined: true, other: [[334, 116], [405, 186], [489, 261], [524, 379], [528, 502], [104, 787], [141, 925], [656, 674]], unsure: [[718, 513]]}
unlabelled/recolnat/ALF035347.jpg: {foliage: none}
unlabelled/recolnat/ALF039206.jpg: {foliage: simple, outlined: true, unsure: [[521, 501], [672, 52], [637, 160], [228, 1056], [352, 353], [667, 172], [587, 271], [157, 861], [553, 380], [435, 948], [243, 602], [369, 265], [109, 959], [300, 445], [489, 569]]}
unlabelled/recolnat/ALF043980.jpg: {foliage: simple, outlined: true, other: [[400, 512]], unsure: [[619, 235]]}
unlabelled/recolnat/ANG000419.jpg: {foliage: compound, outlined: true, unsure: [[599, 245], [305, 257], [309, 79]]}
unlabelled/recolnat/ANG005996.jpg: {foliage: compound, outlined: true, unsure: [[347, 1009], [484, 944], [536, 1121]], part: [[219, 799], [726, 939]]}
unlabelled/recolnat/ANG006495.jpg: {foliage: compound, outlined: true, val: true, unsure: [[609, 420], [530, 1007], [318, 679], [479, 99], [649, 960], [537, 341]]}
unlabelled/recolnat/ANG007663.jpg: {foliage: compound, outlined: true, other: [[83, 80], [86, 188], [72, 323], [57, 389], [228, 325], [200, 458], [182, 599], [100, 756]], unsure: [[348, 591], [547, 224], [174, 1012], [446, 1142], [497, 987], [125, 654]]}
unlabelled/recolnat/ANG015260.jpg: {foliage: compound, outlined: true, other: [[66, 968], [145, 1073]], unsure: [[574, 748]]}
unlabelled/recolnat/ANG015892.jpg: {foliage: compound, outlined: true, other: [[463, 1131]], unsure: [[253, 982], [429, 954], [187, 967], [407, 891], [489, 620], [561, 828], [356, 990]]}
unlabelled/violaceae/V02_02_146.jpg: {foliage: simple, outlined: true}
unlabelled/violaceae/V10_01_432.jpg: {foliage: compound}
unlabelled/violaceae/V11_01_064.jpg: {foliage: simple, outlined: true, val: true, unsure: [[213, 381], [393, 667]]}
unlabelled/violaceae/V12_06_013.jpg: {foliage: simple, outlined: true, other: [[177, 737]]}
unlabelled/violaceae/V13_02_133.jpg: {foliage: simple, outlined: true, unsure: [[324, 459], [372, 479], [349, 388], [264, 428], [289, 428], [298, 496], [205, 495]]}
unlabelled/violaceae/V14_04_007.jpg: {foliage: simple, outlined: true, other: [[372, 410], [347, 807]]}
unlabelled/violaceae/V14_07_001.jpg: {foliage: simple, outlined: true, other: [[348, 722]], unsure: [[343, 334], [293, 233], [443, 346]]}
unlabelled/violaceae/V17_02_191.jpg: {foliage: simple, outlined: true, other: [[162, 633], [333, 715]], unsure: [[246, 619]]}
unlabelled/violaceae/V20_07_004.jpg: {foliage: simple, outlined: true, other: [[241, 253], [68, 351], [186, 381], [403, 578], [595, 614]], unsure: [[447, 308], [609, 351], [617, 380], [618, 324], [301, 356]]}
unlabelled/violaceae/V23_02_042.jpg: {foliage: simple, outlined: true, other: [[208, 378], [410, 304], [514, 300], [302, 367]], unsure: [[299, 673], [488, 378], [265, 444], [391, 455], [374, 575], [409, 421], [236, 516], [241, 549]]}
unlabelled/violaceae/V23_04_086.jpg: {foliage: simple, outlined: true, unsure: [[288, 171], [293, 213], [308, 517]]}
unlabelled/violaceae/V28_03_001.jpg: {foliage: simple, outlined: true, other: [[163, 270], [297, 516]], unsure: [[399, 315], [249, 374], [229, 320]]}
unlabelled/violaceae/V31_06_003.jpg: {foliage: simple, outlined: true, other: [[204, 640]], unsure: [[245, 422]]}
unlabelled/violaceae/V32_01_026.jpg: {foliage: simple, outlined: true, unsure: [[165, 285], [317, 475], [363, 157], [473, 436]], part: [[467, 132]]}
unlabelled/violaceae/V32_05_010.jpg: {foliage: simple, outlined: true, val: true, unsure: [[439, 137], [433, 239], [258, 439], [348, 406], [481, 452], [356, 320]]}
unlabelled/violaceae/V33_01_006.jpg: {foliage: simple, outlined: true, other: [[164, 617], [497, 639]], unsure: [[193, 535], [217, 575]]}
unlabelled/violaceae/V35_06_001.jpg: {foliage: simple, outlined: true, other: [[388, 212], [226, 260], [511, 316], [514, 417], [216, 442], [347, 701]], unsure: [[333, 346]]}
unlabelled/violaceae/V37_02_032.jpg: {foliage: simple, outlined: true, other: [[260, 706]], unsure: [[538, 367], [420, 320], [486, 326], [549, 526], [483, 541], [171, 300], [251, 590]]}
unlabelled/violaceae/V38_02_012.jpg: {foliage: simple, outlined: true, unsure: [[497, 222]]}
unlabelled/violaceae/V39_07_004.jpg: {foliage: simple, outlined: true, unsure: [[445, 149], [265, 407], [285, 372], [582, 464], [577, 171]]}
unlabelled/violaceae/V39_07_008.jpg: {foliage: simple, outlined: true, unsure: [[228, 381], [239, 480], [617, 459], [374, 456], [582, 419], [527, 428]]}
