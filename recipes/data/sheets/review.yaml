# A model's review of colour sheets that have no labels. Boxes are left, top, right, bottom, in percent.
#
#   within   the whole plant is inside this box
#   not      nothing in these boxes is plant
#   foliage  simple, compound or narrow
unlabelled/field-museum/0002_V0576008F.jpg: {within: [1, 5, 99, 100], foliage: narrow}
unlabelled/field-museum/0003_V0576279F.jpg: {within: [1, 5, 99, 100], not: [[66, 50, 100, 100]], foliage: narrow}
unlabelled/field-museum/0005_V0577892F.jpg: {within: [1, 5, 99, 100], foliage: narrow}
unlabelled/field-museum/0007_C2077559F.jpg: {within: [1, 5, 99, 100], foliage: narrow}
unlabelled/field-museum/0007_V0574052F.jpg: {within: [0, 5, 99, 100], not: [[68, 82, 100, 100]], foliage: narrow}
unlabelled/field-museum/0009_C0644079F.jpg: {within: [3, 6, 95, 92], foliage: compound}
unlabelled/field-museum/0009_V0597557F.jpg: {within: [1, 5, 99, 100], foliage: simple}
unlabelled/field-museum/0010_V0075836F.jpg: {not: [[57, 36, 100, 78]], foliage: compound}
unlabelled/field-museum/0010_V0594376F.jpg: {within: [1, 5, 99, 100], foliage: compound}
unlabelled/field-museum/C0601386F.jpg: {within: [1, 5, 99, 100], foliage: simple}
unlabelled/field-museum/C0601398F.jpg: {within: [10, 55, 75, 84], foliage: simple}
unlabelled/field-museum/C0601700F.jpg: {within: [1, 5, 99, 100], foliage: compound}
unlabelled/field-museum/C0604087F.jpg: {within: [1, 5, 99, 100], foliage: compound}
unlabelled/field-museum/C0604903F.jpg: {within: [1, 5, 99, 100], foliage: compound}
unlabelled/field-museum/C0605590F.jpg: {within: [1, 5, 99, 100], foliage: compound}
unlabelled/field-museum/C0607530F.jpg: {within: [1, 5, 99, 100], foliage: compound}
unlabelled/field-museum/C0608350F.jpg: {within: [1, 5, 99, 100], foliage: compound}
unlabelled/field-museum/C0608352F.jpg: {within: [1, 5, 99, 100], foliage: compound}
unlabelled/field-museum/C0608894F.jpg: {within: [1, 5, 99, 100], not: [[94, 0, 100, 7]], foliage: compound}
unlabelled/field-museum/C0609914F.jpg: {within: [1, 5, 99, 100], foliage: compound}
unlabelled/field-museum/C0610216F.jpg: {within: [1, 5, 99, 100], foliage: compound}
unlabelled/field-museum/C0610574F.jpg: {within: [1, 5, 99, 100], foliage: compound}
unlabelled/field-museum/C0611253F.jpg: {within: [1, 5, 99, 100], foliage: narrow}
unlabelled/field-museum/C0611255F.jpg: {within: [1, 5, 99, 100], foliage: narrow}
unlabelled/field-museum/C0612463F.jpg: {within: [1, 5, 99, 100], foliage: narrow}
unlabelled/field-museum/C0612464F.jpg: {within: [1, 5, 99, 100], foliage: narrow}
unlabelled/connecticut/Aquilegia_canadensis.27761.7563.jpg: {within: [6, 1, 100, 98], not: [[55, 78, 100, 100]], foliage: compound}
unlabelled/connecticut/Aquilegia_canadensis.8164.10912.jpg: {within: [6, 1, 100, 98], foliage: compound}
unlabelled/connecticut/Aquilegia_canadensis.8348.34620.jpg: {within: [6, 1, 100, 98], foliage: compound}
unlabelled/connecticut/Geranium_maculatum.17348.22101.jpg: {within: [6, 1, 100, 98], foliage: simple}
unlabelled/connecticut/Geranium_maculatum.19085.23717.jpg: {within: [6, 1, 100, 98], foliage: simple}
unlabelled/connecticut/Geranium_maculatum.27912.2054.jpg: {within: [6, 1, 100, 98], not: [[58, 82, 100, 100]], foliage: simple}
unlabelled/connecticut/Geranium_maculatum.27913.3363.jpg: {within: [6, 0, 100, 98], not: [[58, 82, 100, 100]], foliage: simple}
unlabelled/connecticut/Geranium_maculatum.41417.1628.jpg: {within: [6, 1, 100, 98], not: [[58, 68, 100, 100]], foliage: simple}
unlabelled/connecticut/Geranium_robertianum.26737.6210.jpg: {within: [6, 1, 100, 98], foliage: compound}
unlabelled/connecticut/Hemerocallis_fulva.346211.2301.jpg: {within: [6, 1, 100, 98], not: [[58, 82, 100, 100]]}
unlabelled/connecticut/Hemerocallis_fulva.64717.2497.jpg: {within: [6, 1, 100, 98]}
unlabelled/connecticut/Hemerocallis_fulva.65451.2722.jpg: {within: [6, 1, 100, 98], foliage: narrow}
unlabelled/connecticut/Impatiens_capensis.10808.34198.jpg: {within: [6, 1, 100, 98], not: [[6, 0, 26, 17]], foliage: simple}
unlabelled/connecticut/Impatiens_capensis.10810.34646.jpg: {within: [6, 1, 100, 98], not: [[58, 82, 100, 100]], foliage: simple}
unlabelled/connecticut/Iris_pseudacorus.16883.18980.jpg: {within: [6, 1, 100, 98], not: [[59, 76, 100, 100]], foliage: narrow}
unlabelled/connecticut/Iris_pseudacorus.18527.22046.jpg: {within: [6, 0, 100, 98], foliage: narrow}
unlabelled/connecticut/Iris_pseudacorus.24580.8662.jpg: {within: [6, 1, 100, 98], foliage: narrow}
unlabelled/connecticut/Iris_pseudacorus.7115.38209.jpg: {within: [5, 1, 100, 98], foliage: narrow}
unlabelled/harvard/Aureolaria_pedicularia_Linnaeus_Rafinesque50.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: simple}
unlabelled/harvard/Bulbostylis_capillaris_L._Kunth_ex_C.B.Clarke74.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: narrow}
unlabelled/harvard/Cardamine_impatiens_L.54.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: compound}
unlabelled/harvard/Carex_crinita_var._brevicrinis_Fernald23.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: simple}
unlabelled/harvard/Carex_deflexa_Hornem.27.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: narrow}
unlabelled/harvard/Carex_hirta_L.29.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: narrow}
unlabelled/harvard/Carex_spicata_Huds.26.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: narrow}
unlabelled/harvard/Carex_tonsa_Fernald_E.P.Bicknell24.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: narrow}
unlabelled/harvard/Chamaecrista_fasciculata_Michx._Greene6.jpg: {within: [4, 7, 97, 95], foliage: compound}
unlabelled/harvard/Commelina_communis_L.51.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: simple}
unlabelled/harvard/Coreopsis_verticillata_L.41.jpg: {within: [4, 7, 97, 95], foliage: narrow}
unlabelled/harvard/Corylus_avellana_L.86.jpg: {within: [4, 7, 97, 95], foliage: simple}
unlabelled/harvard/Crocanthemum_bicknellii_Fernald_Janch.52.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: simple}
unlabelled/harvard/Cyperus_filicinus_Vahl64.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: narrow}
unlabelled/harvard/Cyperus_strigosus_L.68.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: narrow}
unlabelled/harvard/Eleocharis_quadrangulata_Michx._Roem._Schult.61.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: narrow}
unlabelled/harvard/Epifagus_virginiana_L._Barton79.jpg: {within: [4, 7, 97, 95]}
unlabelled/harvard/Eragrostis_pectinacea_Michx._Nees_ex_Steud.59.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: narrow}
unlabelled/harvard/Euphorbia_nutans_Lagasca72.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: simple}
unlabelled/harvard/Fallopia_ciliinodis_Michx._Holub31.jpg: {within: [4, 7, 97, 95], foliage: simple}
unlabelled/harvard/Halerpestes_cymbalaria_Pursh_Greene4.jpg: {within: [4, 7, 97, 95], foliage: simple}
unlabelled/harvard/Hieracium_maculatum_Sm.47.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: simple}
unlabelled/harvard/Houstonia_longifolia_Gaertn.38.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: simple}
unlabelled/harvard/Juncus_acuminatus_Michx.78.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: narrow}
unlabelled/harvard/Kummerowia_striata_Thunb._Schindl.40.jpg: {within: [4, 7, 97, 95], foliage: compound}
unlabelled/harvard/Kummerowia_striata_Thunb._Schindl.77.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: compound}
unlabelled/harvard/Lepidium_didymum_L.62.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: narrow}
unlabelled/harvard/Moehringia_lateriflora_L._Fenzl98.jpg: {within: [4, 7, 97, 95], foliage: simple}
unlabelled/harvard/Muhlenbergia_tenuiflora_Willd._Britton_Sterns_Poggenb.37.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: narrow}
unlabelled/harvard/Oxalis_articulata_Savigny14.jpg: {within: [4, 7, 97, 95], foliage: compound}
unlabelled/harvard/Oxalis_brasiliensis_Lodd._ex_Hildebr.16.jpg: {within: [4, 7, 97, 95], foliage: compound}
unlabelled/harvard/Panicum_capillare_L.65.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: narrow}
unlabelled/harvard/Pistia_stratiotes_L.85.jpg: {within: [4, 7, 97, 95], foliage: simple}
unlabelled/harvard/Planera_aquatica_J.F.Gmel.9.jpg: {within: [4, 7, 97, 95], foliage: simple}
unlabelled/harvard/Plantago_maritima_subsp._juncoides_Lam._Hult_n19.jpg: {within: [4, 7, 97, 95], foliage: narrow}
unlabelled/harvard/Plantago_pusilla_Nutt.18.jpg: {within: [4, 7, 97, 95], foliage: narrow}
unlabelled/harvard/Prosopis_velutina_Wooton42.jpg: {within: [4, 7, 97, 95], foliage: compound}
unlabelled/harvard/Prosopis_velutina_Wooton44.jpg: {within: [4, 7, 97, 95], foliage: compound}
unlabelled/harvard/Prunus_caroliniana_Mill._Aiton87.jpg: {within: [4, 7, 97, 95], foliage: simple}
unlabelled/harvard/Prunus_umbellata_Elliott11.jpg: {within: [4, 7, 97, 95]}
unlabelled/harvard/Robinia_hispida_var._nana_Elliott_DC.96.jpg: {within: [4, 7, 97, 95], foliage: compound}
unlabelled/harvard/Ruppia_maritima_L.58.jpg: {within: [4, 7, 97, 95], foliage: narrow}
unlabelled/harvard/Salix_bebbiana_Sarg.28.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: simple}
unlabelled/harvard/Selaginella_rupestris_L._Spring35.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: narrow}
unlabelled/harvard/Senecio_vulgaris_L.15.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: simple}
unlabelled/harvard/Silene_antirrhina_L.93.jpg: {within: [4, 7, 97, 95], foliage: simple}
unlabelled/harvard/Spergularia_marina_L._Griseb.92.jpg: {within: [4, 7, 97, 95], foliage: narrow}
unlabelled/harvard/Spiranthes_ochroleuca_Rydb._Rydb.75.jpg: {within: [4, 7, 97, 95], not: [[86, 86, 100, 100]], foliage: narrow}
unlabelled/harvard/Strophostyles_helvola_L._Elliott55.jpg: {within: [4, 7, 97, 95], foliage: compound}
unlabelled/harvard/Tamarix_L.91.jpg: {within: [4, 7, 97, 95], foliage: narrow}
unlabelled/aix/AIX011678.jpg: {foliage: narrow}
unlabelled/aix/AIX011680.jpg: {foliage: simple}
unlabelled/aix/AIX011682.jpg: {foliage: narrow}
unlabelled/aix/AIX011683.jpg: {foliage: narrow}
unlabelled/aix/AIX011695.jpg: {foliage: simple}
unlabelled/aix/AIX011701.jpg: {foliage: simple}
unlabelled/aix/AIX011706.jpg: {foliage: narrow}
unlabelled/aix/AIX011712.jpg: {within: [15, 22, 85, 72], foliage: narrow}
unlabelled/aix/AIX019161.jpg: {within: [15, 8, 88, 94], not: [[73, 45, 88, 63], [52, 88, 70, 100]], foliage: narrow}
unlabelled/aix/AIX019162.jpg: {within: [52, 12, 96, 95], foliage: narrow}
unlabelled/aix/AIX019163.jpg: {within: [15, 13, 40, 86], foliage: narrow}
unlabelled/aix/AIX019169.jpg: {within: [7, 8, 47, 86], foliage: narrow}
unlabelled/aix/AIX019172.jpg: {within: [18, 6, 88, 90], foliage: narrow}
unlabelled/aix/AIX019186.jpg: {within: [6, 20, 46, 82], foliage: narrow}
unlabelled/aix/AIX019187.jpg: {within: [11, 9, 86, 86], foliage: simple}
unlabelled/aix/AIX019192.jpg: {within: [5, 2, 96, 99], not: [[0, 64, 15, 100]], foliage: simple}
unlabelled/aix/AIX019196.jpg: {within: [13, 16, 81, 88], foliage: narrow}
unlabelled/aix/AIX019197.jpg: {within: [6, 2, 93, 99], not: [[5, 66, 33, 100]], foliage: narrow}
unlabelled/aix/AIX019198.jpg: {within: [12, 2, 90, 96], foliage: narrow}
unlabelled/buspark-ocr/chinese_3.jpg: {within: [15, 0, 100, 97], not: [[82, 66, 95, 76]], foliage: compound}
unlabelled/buspark-ocr/chinese_4.jpg: {within: [20, 21, 48, 90]}
unlabelled/buspark-ocr/chinese_5.jpg: {within: [38, 7, 75, 98], not: [[64, 62, 78, 76], [63, 62, 77, 74]], foliage: narrow}
unlabelled/buspark-ocr/chinese_6.jpg: {within: [2, 10, 96, 100], not: [[53, 0, 68, 19], [0, 86, 20, 100]], foliage: compound}
unlabelled/buspark-ocr/chinese_7.jpg: {within: [14, 13, 97, 89], foliage: compound}
unlabelled/buspark-ocr/cyrillic_1.jpg: {within: [0, 0, 93, 97], foliage: narrow}
unlabelled/buspark-ocr/cyrillic_10.jpg: {within: [1, 2, 82, 96], foliage: narrow}
unlabelled/buspark-ocr/cyrillic_2.jpg: {within: [5, 3, 87, 93], not: [[48, 79, 100, 100], [78, 0, 100, 8]], foliage: narrow}
unlabelled/buspark-ocr/cyrillic_3.jpg: {within: [1, 6, 89, 99], not: [[58, 85, 100, 100]], foliage: narrow}
unlabelled/buspark-ocr/cyrillic_4.jpg: {foliage: narrow}
unlabelled/buspark-ocr/cyrillic_5.jpg: {within: [1, 2, 92, 80], not: [[66, 0, 84, 12], [84, 0, 100, 16], [48, 0, 66, 4], [70, 3, 82, 11]], foliage: narrow}
unlabelled/buspark-ocr/cyrillic_6.jpg: {within: [50, 1, 90, 73], foliage: narrow}
unlabelled/buspark-ocr/cyrillic_7.jpg: {within: [12, 14, 90, 92], foliage: narrow}
unlabelled/buspark-ocr/cyrillic_8.jpg: {within: [8, 5, 82, 97], not: [[46, 72, 100, 100]], foliage: narrow}
unlabelled/buspark-ocr/cyrillic_9.jpg: {within: [1, 0, 80, 99], not: [[58, 68, 100, 100]], foliage: narrow}
unlabelled/buspark-ocr/gbif_1317726996.jpg: {within: [8, 14, 80, 79], foliage: simple}
unlabelled/buspark-ocr/gbif_1317840733.jpg: {foliage: narrow}
unlabelled/buspark-ocr/gbif_1318027385.jpg: {within: [1, 1, 92, 98], not: [[74, 0, 100, 14]], foliage: simple}
unlabelled/buspark-ocr/gbif_1318182025.jpg: {within: [18, 2, 76, 88], foliage: simple}
unlabelled/buspark-ocr/gbif_1318212360.jpg: {within: [2, 11, 88, 86], foliage: compound}
unlabelled/buspark-ocr/gbif_1318293083.jpg: {within: [5, 12, 88, 92], not: [[0, 0, 32, 15]], foliage: simple}
unlabelled/recolnat/ALF032721.jpg: {within: [8, 0, 91, 92], foliage: simple}
unlabelled/recolnat/ALF032741.jpg: {within: [1, 0, 90, 96], foliage: simple}
unlabelled/recolnat/ALF035285.jpg: {within: [28, 30, 60, 60], foliage: simple}
unlabelled/recolnat/ALF035290.jpg: {within: [38, 0, 90, 34], foliage: simple}
unlabelled/recolnat/ALF035347.jpg: {within: [6, 1, 92, 90], foliage: simple}
unlabelled/recolnat/ALF039206.jpg: {within: [2, 0, 92, 93], foliage: simple}
unlabelled/recolnat/ALF043980.jpg: {within: [7, 11, 87, 69], foliage: simple}
unlabelled/recolnat/ANG000419.jpg: {within: [5, 2, 85, 97], foliage: compound}
unlabelled/recolnat/ANG005996.jpg: {within: [0, 2, 91, 97], foliage: compound}
unlabelled/recolnat/ANG006495.jpg: {within: [0, 1, 92, 96], foliage: compound}
unlabelled/recolnat/ANG007663.jpg: {within: [3, 0, 92, 99], foliage: compound}
unlabelled/recolnat/ANG015260.jpg: {foliage: compound}
unlabelled/recolnat/ANG015892.jpg: {within: [0, 8, 91, 95], not: [[56, 68, 100, 87], [62, 87, 100, 100]], foliage: compound}
unlabelled/violaceae/V02_02_146.jpg: {foliage: simple}
unlabelled/violaceae/V05_01_001.jpg: {within: [20, 12, 85, 70], foliage: simple}
unlabelled/violaceae/V05_04_001.jpg: {within: [2, 0, 88, 96], foliage: simple}
unlabelled/violaceae/V06_06_007.jpg: {within: [0, 18, 95, 92], not: [[66, 56, 100, 83]], foliage: simple}
unlabelled/violaceae/V07_01_015.jpg: {within: [12, 17, 80, 88], foliage: simple}
unlabelled/violaceae/V07_01_020.jpg: {within: [5, 15, 90, 84], not: [[0, 0, 16, 17]], foliage: simple}
unlabelled/violaceae/V08_01_003.jpg: {within: [8, 10, 92, 84], foliage: simple}
unlabelled/violaceae/V10_01_432.jpg: {foliage: compound}
unlabelled/violaceae/V11_01_064.jpg: {within: [3, 18, 90, 82], foliage: simple}
unlabelled/violaceae/V11_06_007.jpg: {within: [10, 10, 85, 90], not: [[0, 0, 37, 26]], foliage: simple}
unlabelled/violaceae/V12_06_013.jpg: {within: [2, 0, 99, 99], not: [[0, 38, 25, 56]], foliage: simple}
unlabelled/violaceae/V13_01_020.jpg: {within: [8, 18, 86, 79], foliage: simple}
unlabelled/violaceae/V13_02_133.jpg: {foliage: simple}
unlabelled/violaceae/V13_07_002.jpg: {within: [3, 10, 93, 78], foliage: simple}
unlabelled/violaceae/V14_04_007.jpg: {within: [12, 4, 80, 99], foliage: simple}
unlabelled/violaceae/V14_07_001.jpg: {foliage: simple}
unlabelled/violaceae/V16_01_020.jpg: {within: [10, 16, 84, 77], foliage: simple}
unlabelled/violaceae/V17_02_191.jpg: {foliage: simple}
unlabelled/violaceae/V20_07_004.jpg: {foliage: simple}
unlabelled/violaceae/V21_07_009.jpg: {within: [7, 5, 78, 82], foliage: simple}
unlabelled/violaceae/V23_02_042.jpg: {foliage: simple}
unlabelled/violaceae/V23_04_086.jpg: {foliage: simple}
unlabelled/violaceae/V25_08_002.jpg: {within: [20, 22, 60, 65], foliage: simple}
unlabelled/violaceae/V26_04_058.jpg: {within: [10, 30, 85, 76], foliage: simple}
unlabelled/violaceae/V27_02_070.jpg: {within: [3, 12, 98, 92], not: [[0, 0, 12, 22]], foliage: simple}
unlabelled/violaceae/V27_07_075.jpg: {within: [14, 15, 85, 68], foliage: simple}
unlabelled/violaceae/V28_03_001.jpg: {foliage: simple}
unlabelled/violaceae/V31_06_003.jpg: {within: [10, 30, 85, 75], not: [[49, 1, 99, 24]], foliage: simple}
unlabelled/violaceae/V32_01_026.jpg: {foliage: simple}
unlabelled/violaceae/V32_05_010.jpg: {foliage: simple}
unlabelled/violaceae/V33_01_006.jpg: {foliage: simple}
unlabelled/violaceae/V33_04_011.jpg: {within: [2, 2, 96, 93], foliage: simple}
unlabelled/violaceae/V35_06_001.jpg: {foliage: simple}
unlabelled/violaceae/V37_02_032.jpg: {foliage: simple}
unlabelled/violaceae/V37_04_017.jpg: {within: [4, 15, 92, 79], foliage: simple}
unlabelled/violaceae/V38_02_012.jpg: {foliage: simple}
unlabelled/violaceae/V39_07_004.jpg: {within: [2, 8, 92, 72], not: [[65, 74, 90, 82]], foliage: simple}
unlabelled/violaceae/V39_07_008.jpg: {within: [10, 25, 88, 78], foliage: simple}
violaceae/images/V01_01_004.jpg: {within: [20, 12, 85, 85], foliage: simple}
violaceae/images/V01_01_319.jpg: {within: [4, 15, 93, 95], foliage: simple}
violaceae/images/V01_06_009.jpg: {within: [38, 30, 75, 62], not: [[1, 4, 52, 24]], foliage: simple}
violaceae/images/V02_01_128.jpg: {within: [15, 3, 82, 91], not: [[0, 90, 27, 100]], foliage: simple}
violaceae/images/V02_04_004.jpg: {within: [10, 8, 93, 85], foliage: simple}
violaceae/images/V02_04_021.jpg: {within: [10, 20, 90, 72], foliage: simple}
violaceae/images/V02_04_026.jpg: {within: [9, 7, 91, 92], foliage: simple}
violaceae/images/V02_06_020.jpg: {within: [10, 32, 70, 72], not: [[49, 1, 99, 24]], foliage: simple}
violaceae/images/V03_01_017.jpg: {within: [15, 20, 72, 90], foliage: simple}
violaceae/images/V03_01_024.jpg: {within: [10, 3, 80, 94], foliage: simple}
violaceae/images/V03_01_032.jpg: {within: [20, 27, 75, 72], foliage: simple}
violaceae/images/V03_01_033.jpg: {within: [10, 26, 85, 70], foliage: simple}
violaceae/images/V03_01_050.jpg: {within: [20, 18, 70, 78], foliage: simple}
violaceae/images/V03_01_052.jpg: {within: [25, 32, 70, 75], foliage: simple}
violaceae/images/V03_06_009.jpg: {within: [10, 12, 90, 68], not: [[1, 81, 41, 99]], foliage: simple}
unlabelled/new-york/NY_00499088.jpg: {within: [4, 6, 97, 98], foliage: narrow}
unlabelled/new-york/NY_00641566.jpg: {within: [4, 6, 97, 98], foliage: simple}
unlabelled/new-york/NY_01334334.jpg: {within: [4, 6, 97, 98], not: [[62, 69, 100, 100]], foliage: narrow}
unlabelled/new-york/NY_01334349.jpg: {within: [4, 6, 97, 98], foliage: simple}
unlabelled/new-york/NY_01334354.jpg: {within: [4, 6, 97, 98], foliage: narrow}
unlabelled/new-york/NY_01334383.jpg: {within: [4, 6, 97, 98], foliage: simple}
unlabelled/new-york/NY_01334523.jpg: {within: [4, 6, 97, 98], foliage: simple}
unlabelled/new-york/NY_01497992.jpg: {within: [4, 6, 97, 98], not: [[38, 95, 100, 100], [70, 70, 100, 95]], foliage: simple}
unlabelled/new-york/NY_01498110.jpg: {within: [4, 6, 97, 98], not: [[30, 5, 70, 26]], foliage: simple}
unlabelled/new-york/NY_01498134.jpg: {within: [4, 6, 97, 98], foliage: narrow}
unlabelled/new-york/NY_01498139.jpg: {within: [4, 6, 97, 98], foliage: narrow}
unlabelled/new-york/NY_01498155.jpg: {within: [4, 6, 97, 98], foliage: simple}
