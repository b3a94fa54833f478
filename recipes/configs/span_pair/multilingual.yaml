# The bundled `multilingual` model. `make multilingual` first builds its inputs.
encoder: runs/span_pair/pooled/multilingual-feedback/seed-1/model
model:
  predict_kind: true
  merge_overlaps: true
  sentence_score_weight: 0.7
  natural_tokens: true
  judge_by_sentence: true
  uses_encoder_tokenizer: true
  languages: [ar, bg, bs, ca, cs, da, de, el, en, es, et, fa, fi, fr, gl, gu, he, hi, hr, hu, hy, id, it, ja, ka, ko, lt,
    lv, mk, mn, mr, ms, nl, nn, "no", pl, pt, ro, ru, sk, sl, sq, sr, sv, th, tr, uk, ur, vi, zh]
lora_rank: 72
compress: true
encoder_dropout: 0
batch_size: 32
checkpoint: last
eval_epochs: 100
warmup: 0.06
stages:
  - epochs: 1
    learning_rate: 5e-4
    head_learning_rate: 6e-4
    train:
      - {name: runs/data/feedback/multilingual, weight: 1.5}
      - {name: runs/data/feedback/more-multilingual.jsonl, weight: 0.9}
      - {name: runs/data/feedback/further-multilingual.jsonl, weight: 1.3}
      - runs/data/feedback/written-multilingual.jsonl
      - {name: runs/data/feedback/written-terse.jsonl, weight: 2}
      - {name: runs/data/feedback/written-scope.jsonl, weight: 1.5}
      - {name: runs/data/feedback/written-contrasts.jsonl, weight: 0.7}
      - {name: runs/data/feedback/written-english.jsonl, weight: 0.5}
      - {name: runs/data/feedback/english, weight: 0.15}
      - {name: runs/data/feedback/run-on.jsonl, weight: 0.15}
      - {name: aste-v2/14res, weight: 0.3}
      - {name: aste-v2/14lap, weight: 0.3}
      - {name: aste-v2/15res, weight: 0.3}
      - {name: aste-v2/16res, weight: 0.3}
      - {name: semeval14/restaurant, weight: 0.2}
      - {name: semeval14/laptop, weight: 0.2}
validation:
  - {name: aste-v2/14res, weight: 0.25}
  - {name: aste-v2/14lap, weight: 0.25}
  - {name: aste-v2/15res, weight: 0.25}
  - {name: aste-v2/16res, weight: 0.25}
  - {name: runs/data/feedback/english, weight: 2, feedback: true}
  - {name: runs/data/feedback/multilingual, weight: 4, feedback: true}
  - {name: semeval14/restaurant, weight: 0.25}
  - {name: semeval14/laptop, weight: 0.25}
test:
  - aste-v2/14res
  - aste-v2/14lap
  - aste-v2/15res
  - aste-v2/16res
  - {name: runs/data/feedback/english, feedback: true}
  - {name: runs/data/feedback/multilingual, feedback: true}
  - semeval14/restaurant
  - semeval14/laptop
tune_threshold: true
calibrate: true
notes: |
  This model ships in the package, where `hf_absa.bundled("multilingual")` gives its directory.

  ### Known errors

  It reads one sentence at a time, and leaves a pronoun's aspect implicit. It misses events and requests more often than opinions.
  It was trained on English, German, French, Spanish, Portuguese, Italian, Dutch, Russian, Chinese and Japanese; the other listed
  languages are untested. Its last stage raised tuple F1 on the 200 multilingual validation sentences from 67.2 to 68.8, and lowered
  their complaint F1 from 83.0 to 77.1.

  ### Sources

  Every `feedback/` set is model-labelled: a language model labelled each sentence, and no person checked the labels. The
  `written-*` sentences are model-written too, and `run-on` joins sentences of `feedback/english`. The prepared text is not in
  the repository, apart from the model-written sentences. Most sources state no licence, so check their terms before commercial use.

  The English text is from these GitHub repositories:

  - Services: Deelaw15/Vodaphone-Customer-Churn, NikkiSarah/MA5853-54-Projects, Ivy9743225P/ITD214_project,
    simoneminorr/Ds4002-Group14-Projects, danielpreotiuc/complaints-social-media (Preotiuc-Pietro et al., 2019),
    The-Strategy-Unit/pxtextmining, andrealianto/glassdoor-reviews, Python-Lab-DSTI/Text-Summarization,
    nitesh201994/Restaurant-Customer-Sentiment-Analysis and megagonlabs/SubjQA (Bjerva et al., 2020).
  - Apps, software and games: algerza/neobanks-topic-modelling, hemanthk24/Zomato-Sentiment-Analysis,
    aayankumarr/absa-forecast-uber-reviews, amitt001/Android-App-Reviews-Dataset, anirudhlakhotia/keyword-extract,
    TalhaHossainKhan/sentiment-analyzer and mulhod/steam_reviews.
  - Products: ZixuanKe/LifelongSentClass (McAuley et al., 2014), ccsasuke/man and hsqmlzno1/HATN (Blitzer et al., 2007), and
    nlei1/csvs-for-proj (Gräßer et al., 2018).
  - News: mhjabreel/CharCnn_Keras (AG News).

  The text in other languages is from swaggy66/M-ABSA (Wu et al., 2025; machine-translated), SophonPlus/ChineseNlpCorpus,
  biba10/Generative-Cross-lingual-ABSA (SemEval-2016), jean-cheramy/keytrade-trustpilot-analysis,
  stevillis/glassdoor-reviews-analysis-nlp and davidsbatista/GermEval-2017-Aspect-Based-Sentiment-Analysis (Wojatzki et al., 2017).
