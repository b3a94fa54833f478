# The bundled `base` model. `make base` first builds its inputs.
encoder: runs/span_pair/pooled/base-feedback/seed-1/model
model:
  predict_kind: true
  merge_overlaps: true
  sentence_score_weight: 0.7
  natural_tokens: true
  judge_by_sentence: true
  languages: [en]
lora_rank: 20
compress: true
freeze_layers: 3
encoder_dropout: 0
batch_size: 32
checkpoint: last
eval_epochs: 100
warmup: 0.06
stages:
  - epochs: 1
    learning_rate: 3e-4
    head_learning_rate: 3e-4
    train:
      - {name: runs/data/feedback/english, weight: 0.55}
      - {name: runs/data/feedback/more-english.jsonl, weight: 0.4}
      - {name: runs/data/feedback/hard-english.jsonl, weight: 0.4}
      - {name: runs/data/feedback/written-english.jsonl, weight: 0.6}
      - {name: runs/data/feedback/written-contrasts.jsonl, weight: 1.2}
      - {name: runs/data/feedback/written-scope.jsonl, weight: 2}
      - {name: runs/data/feedback/run-on.jsonl, weight: 0.3}
      - {name: runs/model-labelled/aste-like.jsonl, weight: 0.8}
      - {name: aste-v2/14res, weight: 2}
      - {name: aste-v2/14lap, weight: 2.5}
      - {name: aste-v2/15res, weight: 2}
      - {name: aste-v2/16res, weight: 2}
      - {name: semeval14/restaurant, weight: 0.3}
      - {name: semeval14/laptop, weight: 0.3}
validation:
  - aste-v2/14res
  - aste-v2/14lap
  - aste-v2/15res
  - aste-v2/16res
  - {name: runs/data/feedback/english, weight: 4, feedback: true}
  - semeval14/restaurant
  - semeval14/laptop
test:
  - aste-v2/14res
  - aste-v2/14lap
  - aste-v2/15res
  - aste-v2/16res
  - {name: runs/data/feedback/english, feedback: true}
  - dmaste/book
  - dmaste/grocery
  - semeval14/restaurant
  - semeval14/laptop
tune_threshold: true
calibrate: true
unseen: [dmaste/book, dmaste/grocery]
notes: |
  This model ships in the package, where `hf_absa.bundled("base")` gives its directory.

  ### Known errors

  It reads one sentence at a time, and leaves a pronoun's aspect implicit. It misses events and requests more often than opinions.
  DMASTE leaves most events and requests unlabelled, so they count as false alarms above.

  In 100 random short reviews from each of three exports (an app, a smart speaker, restaurants), these errors recurred:

  - Praise of a competitor ("X is better than this") counts as praise.
  - Misspelt or figurative praise can be negative, and a missing feature in broken grammar can be positive.
  - One item of a list, or one complaint of several in a review, is missed.
  - Romanised Hindi and Bengali are read as English, and give no tuple or an arbitrary one.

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

  `aste-like.jsonl` is the training text of MEMD laptop and restaurant (Cai et al., 2023), model-labelled by `base-start`. The
  earlier `.jsonl` sets are model-labelled by a RoBERTa-base SpanPair teacher that was trained on ASTE-V2, DMASTE and MEMD:

  - `subjqa.jsonl` is the reviews of SubjQA, which keep the terms of Yelp, Amazon and TripAdvisor.
  - `semeval-like.jsonl` is the training text of SemEval-2014 and SemEval-2016 (Pontiki et al.), of MAMS (Jiang et al., 2019;
    Apache-2.0), and of MEMD laptop.
  - `more-domains.jsonl` is the training text of OATS courses (Chebolu et al., 2024), of M-ABSA phones and sights (Wu et al.,
    2025), and of MEMD clothing.
