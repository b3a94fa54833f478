# The bundled `fast` model: `fast-asc`, trained on customer feedback. `make fast` first makes its inputs.
encoder: runs/span_pair/pooled/fast-asc/seed-1/model
model:
  predict_kind: true
  merge_overlaps: true
  sentence_score_weight: 0.7
  natural_tokens: true
  judge_by_sentence: true
  languages: [en]
lora_rank: 112
compress: true
encoder_dropout: 0
batch_size: 32
checkpoint: last
eval_epochs: 100
warmup: 0.06
stages:
  - epochs: 1
    learning_rate: 7e-4
    head_learning_rate: 1e-3
    train:
      - {name: runs/data/feedback/english, weight: 1.3}
      - {name: runs/data/feedback/more-english.jsonl, weight: 1.3}
      - {name: runs/data/feedback/hard-english.jsonl, weight: 1.3}
      - {name: runs/data/feedback/written-english.jsonl, weight: 2}
      - {name: runs/data/feedback/run-on.jsonl, weight: 0.7}
      - runs/model-labelled/aste-like.jsonl
      - {name: aste-v2/14res, weight: 1.5}
      - {name: aste-v2/14lap, weight: 2}
      - {name: aste-v2/15res, weight: 1.5}
      - {name: aste-v2/16res, weight: 1.5}
      - {name: semeval14/restaurant, weight: 0.6}
      - {name: semeval14/laptop, weight: 0.6}
  - epochs: 1
    learning_rate: 3e-4
    head_learning_rate: 4e-4
    train:
      - {name: runs/data/feedback/english, weight: 0.6}
      - {name: runs/data/feedback/more-english.jsonl, weight: 0.5}
      - {name: runs/data/feedback/hard-english.jsonl, weight: 0.5}
      - runs/data/feedback/written-english.jsonl
      - {name: runs/data/feedback/run-on.jsonl, weight: 0.3}
      - {name: runs/model-labelled/aste-like.jsonl, weight: 0.6}
      - {name: aste-v2/14res, weight: 2}
      - {name: aste-v2/14lap, weight: 2}
      - {name: aste-v2/15res, weight: 2}
      - {name: aste-v2/16res, weight: 2}
      - {name: semeval14/restaurant, weight: 0.7}
      - {name: semeval14/laptop, weight: 0.7}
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
  This model ships in the package, where `hf_absa.bundled("fast")` gives its directory.

  ### Known errors

  It reads one sentence at a time, and leaves a pronoun's aspect implicit. It can take an expectation ("we hoped for good seats")
  for an opinion, and it misses events and requests more often than opinions. DMASTE leaves most events and requests unlabelled, so
  they count as false alarms above.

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
