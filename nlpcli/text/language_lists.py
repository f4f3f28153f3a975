"""The word lists of the German, French and Spanish tokenizers. Stored models depend on the abbreviations."""

from typing import NamedTuple


class LanguageLists(NamedTuple):
    """Lists that white space separates. An abbreviation lacks its last period, and may be capitalized."""

    titles: str
    """Abbreviations that never end a sentence. White space may follow an inner period."""
    abbreviations: str
    """These end a sentence before one of `starters`."""
    final_abbreviations: str
    """These end a sentence before any capitalized word."""
    references: str
    """Ordinary words, or their look-alikes, which are abbreviations only before a number."""
    starters: str
    """Function words, whose capital indicates a new sentence."""


GERMAN = LanguageLists(
    titles="""
        z.B d.h u.a v.a z.T u.U i.d.R z.Z z.Zt i.A i.V i.S.d i.S.v i.V.m m.E o.g u.v.a h.c Dr Prof Hr Hrn Fr
        Frl Dipl Ing Mag med phil rer nat jur St bzw vgl ca sog ggf ggfs evtl bspw bzgl inkl exkl zzgl abzgl
        gem lt geb gest verh ehem insb insbes einschl entspr allg eigtl vs Hrsg hl kath ev engl dt frz lat
        griech ital Mr Mrs stellv zw mind Nr
    """,
    abbreviations="""
        v.Chr n.Chr e.V a.D a.M o.Ä o.ä u.Ä u.ä s.o s.u u.v.m a.a.O n.V Mio Mill Mrd Tsd Std Min Sek Str Jh
        Jhd Jhdt Abs Abb Abt Anm Aufl Bd Bde Kap Tab Tel Fa Co Gebr Ges Bhf Hbf Pkt Ziff Rn Az MwSt Mwst Stk
        Pfd Jr jun sen ff ebd max min Feb Febr Apr Aug Sep Sept Okt Nov Dez Mo Di Mi Do Sa
    """,
    final_abbreviations="usw etc usf",
    references="Art Jan Mär Jun Jul So S Z rd",
    starters="""
        der die das dem den des ein eine einer einem einen eines er sie es ich du wir ihr man dies diese
        dieser dieses diesen sein seine ihre mein meine unser unsere kein keine alle viele einige jeder jede
        wer was wie wo wann warum wenn weil als ob obwohl nachdem während da dann danach dabei dafür damit
        daher darum davon dazu dort hier heute jetzt nun so auch aber doch und oder denn nur noch schon nicht
        deshalb trotzdem außerdem allerdings zudem in im am an auf aus bei beim bis für mit nach seit um vom
        von vor zu zum zur
    """,
)
# A number with a period is a German ordinal after a determiner, or before one of the nouns.
BEFORE_ORDINALS = """
    am im vom zum zur beim ins der die das dem den des ein eine einem einen einer sein seine seinem seinen
    seiner ihr ihre ihrem ihren ihrer mein meine meinem meinen unser unsere unserem unseren jede jeder jedes
    jedem jeden
"""
AFTER_ORDINALS = """
    januar jänner februar märz april mai juni juli august september oktober november dezember jan feb apr aug
    sep sept okt nov dez jahrhundert jahrhunderts jh auflage aufl klasse platz stock etage liga bundesliga
    minute spieltag geburtstag jahrestag kapitel semester quartal runde weltkrieg
"""

FRENCH = LanguageLists(
    titles="""
        M MM Mme Mmes Mlle Mlles Mgr Dr Pr St Ste c.-à-d p.ex cf Cf av apr bd boul env vs hon resp N.B P.-S
        P.S Mr Mrs
    """,
    abbreviations="""
        J.-C S.A s.v.p S.V.P R.S.V.P op.cit ibid Cie janv févr fév avr juill juil oct nov déc éd chap coll dir
        trad tél réf dép dépt arr hab min max suiv adj fig pp ex
    """,
    final_abbreviations="etc",
    references="art vol p t n no sept al",
    starters="""
        le la les l un une des du de d il ils elle elles on je j tu nous vous ce c cet cette ces cela ça son
        sa ses leur leurs mon ma mes notre nos votre tout tous toute chaque qui que qu quand comment pourquoi
        où si s mais et ou or car donc puis alors ensuite enfin ainsi cependant pourtant aussi ne n à au aux
        en dans sur par pour avec sans après avant depuis selon lorsque comme voici voilà
    """,
)

SPANISH = LanguageLists(
    titles="""
        Sr Sra Srta Sres Sras sr sra srta Dr Dra Dres Dña Dª Prof Profa Lic Lcdo Lcda Ing Arq Gral Cnel Tte
        Mons Excmo Excma Ilmo Ilma Sto Sta Fr Avda avda Av av p.ej aprox cf cfr vs Mr Mrs
    """,
    abbreviations="""
        EE.UU a.C d.C a.m p.m S.A S.L CC.OO RR.HH JJ.OO FF.AA CC.AA Ud Uds Vd Vds ud uds Cía Hnos Jr pág págs
        pp núm nro tel tfno dpto depto dcha izq izda admón apdo atte ej ed fig vol máx mín ene feb abr ago
        sept oct nov dic ptas cta
    """,
    final_abbreviations="etc",
    references="art cap p n No mar may jun jul sep",
    starters="""
        el la los las lo un una unos unas él ella ellos ellas yo tú nosotros usted se me te le les nos su sus
        mi este esta estos estas esto ese esa eso todo todos cada qué que quién cuando cómo como si no sí pero
        y o aunque porque pues entonces luego después además también sin así ahora hoy ya aquí allí es era fue
        hay a al de del en con por para desde según tras durante
    """,
)

LISTS = {"german": GERMAN, "french": FRENCH, "spanish": SPANISH}
