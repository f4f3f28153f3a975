"""The word lists of the Penn tokenizer and the sentence splitter. A word has at most 12 ASCII letters."""

# Abbreviations keep their period. These match in any letter case.
ABBREVIATIONS = """
    mr mrs messrs dr drs prof jr sr esq st mt ft vs etc cf viz eg ie approx esp incl misc dept univ inc corp
    ltd bros pvt assn ave blvd rd hwy attn ext lb lbs oz yrs hrs mins sq jan feb apr aug sept oct nov dec
    tues thur thurs fri ps bzw vgl usw
"""
# These are also ordinary words, so they must be capitalized.
CAPITAL_ABBREVIATIONS = """
    ms mme mlle sra atty gen gov sen sens rep reps rev hon pres lt col maj capt sgt cpl adm cmdr supt co cos
    cie ala ariz calif colo conn fla ga kan ky md mich minn neb nev okla tenn tex va vt wis wyo
"""
# These must precede a number. Those of the second list must also be capitalized.
NUMBER_ABBREVIATIONS = "nr eq vol vols ch para p pp op ca tel apt jun jul sep tue thu rs"
CAPITAL_NUMBER_ABBREVIATIONS = "no nos fig figs chap sec art mar mon wed sat sun"
# No sentence ends with one of these abbreviations.
TITLES = """
    mr mrs ms messrs mme mlle dr drs prof gen gov sen sens rep reps rev hon pres lt col maj capt sgt cpl adm
    cmdr supt mt vs cf viz eg ie approx esp incl attn ps v sra atty bzw vgl
"""

# A hyphen after one of these stays in its word.
PREFIXES = """
    e anti arch bi co counter cross de ex extra inter intra macro micro mid mini mis multi neo non over pan
    post pre pro pseudo psycho quasi re semi socio sub super tri ultra un uni vice
"""

CLITICS = "s m d re ve ll"
# Words that start with an apostrophe.
ELISIONS = "em til tis twas n"
# Two words written as one. Not `cant`, `wont`, French `dont` or German `im`, which are words of their own.
FUSED = """
    can|not gon|na wan|na got|ta out|ta lem|me gim|me did|nt does|nt is|nt was|nt are|nt were|nt has|nt
    have|nt had|nt could|nt would|nt should|nt ai|nt i|ve you|re you|ve you|ll they|re they|ve that|s what|s
    there|s
"""

# Split from a preceding number. Other suffixes stay attached, as in `3rd`, `1990s` and `4G`.
UNITS = """
    am pm k m b bn mm cm km ft mi kg mg lb lbs oz ml kb mb gb tb hz khz mhz ghz kw mph min mins minutes sec
    secs hr hrs hours day days yr yrs years x
"""

# Top-level domains and file name extensions.
NAME_ENDINGS = """
    com org net edu gov mil int info biz io co uk ca au nz de fr ru cn jp eu ch nl br tv ly txt doc docx xls
    xlsx ppt pptx pdf csv tsv json jsonl xml htm html php md jpg jpeg png gif svg zip gz tar exe py js cpp
    wav
"""

# When capitalized, these are rarely part of a name, so they indicate a new sentence.
STARTERS = """
    a an the this that these those there here it he she they we you i my our your his her its their some any
    all no yes each every many most both if when what why how where who which while although though because
    since as so but and or yet however also then now just still even not in on at for with after before from
    by is are was were do does did can could would should have has let please thanks thank sorry mr mrs ms
"""
# In German a number with a period after one of these is an ordinal.
BEFORE_ORDINALS = "am im vom zum zur der die das dem den des"
# Abbreviations that only the sentence splitter knows: their period is a separate token.
SPLIT_ABBREVIATIONS = """
    acct accts admin assoc asst bldg dist depts govt intl natl mfg mgmt mgr mktg engr inst secy treas
"""
# The same, before a number or a Roman numeral. The second list's are also ordinary words.
REFERENCE_ABBREVIATIONS = "nos fig figs chap sect ref refs eqn eqs pg pgs pt ver rm ste abs thm est"
AMBIGUOUS_REFERENCES = "no art sec tab ex"
# The same, before the abbreviation of a month.
WEEKDAY_ABBREVIATIONS = "mon tue wed thu sat sun"
# Any capitalized word after one of these starts a sentence.
FINAL_ABBREVIATIONS = "etc usw"
# A capitalized word after one of these starts a sentence, unless the name or the time continues.
SUFFIX_ABBREVIATIONS = "am pm inc ltd corp ave blvd rd lbs oz hrs mins yrs"
TIME_WORDS = """
    monday tuesday wednesday thursday friday saturday sunday january february march april may june july
    august september october november december eastern central mountain pacific time
"""
TIME_PREPOSITIONS = "at by around about before after until from since on"
# A number or `I` after one of these is neither a list marker nor an initial.
NUMBERED_NOUNS = """
    war part chapter phase type class stage act book volume title section appendix table figure step page
    level grade division schedule article
"""
MONARCH_TITLES = "king queen emperor empress pope tsar czar sultan prince"
# The verbs of a dialogue attribution, as in `"Why?" Tom asked.`
SPEECH_VERBS = """
    say says said ask asks asked reply replies replied answer answers answered shout shouts shouted cry cries
    cried yell yells yelled scream screams screamed whisper whispers whispered exclaims exclaimed call calls
    called demands demanded inquired enquired queried wonders wondered mutters muttered murmurs murmured
    snapped added adds continued repeated insisted protested pleaded begged gasped roared growled hissed
    barked bellowed shrieked retorted responded remarked declared announced warned urged ordered commanded
    suggested interrupted thought wrote writes told tells tweeted stammered groaned sobbed teased
"""
# Salutations and sign-offs of letters.
GREETINGS = "hi hello hey dear"
SIGN_OFFS = "thanks regards best sincerely cheers wishes respectfully"
