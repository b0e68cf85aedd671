"""Cells are spaced as their language is written. The sentences are model-written."""

import pytest

from probegrid.stimuli.joining import join_cells

# Each is the right sentence, with | where two cells meet.
WRITTEN = {
    "English": [
        "The |boy|'s |cat |does|n't |sleep|, |I|’m |told|.",
        "The |boys' |aunt |is |here|.",
        "The |boys|' |aunt |is |here",
        "He |is |goin' |out |with |the |boy|'|s |aunt|!",
        "THE |BOY|'S |CAT",
        "Get |'em |in the |'90s|, |with rock |'n' |roll|…",
        "It |isn|'t |.5 |or |-5 |but |$|5|, |or |5|%",
        "A |well-|known |pre- |and |post-war |dish |- |and/|or |not |— |is |here",
        'She said, |"|The |dog |is |here.|" |and |"|so|"|.',
        'She said |"the |dog" |and |"so" |too',
        "She said, |“|The |dog |said |‘|no|’|.|” |Then |she left.",
        "Anna |'called' |and |said |'|it |is |all|' |again|.",
        "The word |'dog' |is |short|, |like |'cat'|.",
        "We waited |(|the |farmer |[|sic|] |is |late|).",
        "The |猫 |is |here|.",
        "The word |東京大学 |is |long.",
        "James' |aunt |has |a |cat |& |a |dog",
    ],
    "French": [
        "L'|enfant |qu’|elle |aime |dort|-il |jusqu'|à |midi ?",
        "S'|il |n'|a |pas |d'|habits|, |va|-t-il |aujourd'|hui ?",
        "Il a dit : |« |l'|ami |dort |»|.",
        "« Le |chat |dort |» |dit|-elle|.",
        "L|'|ami |dort",
    ],
    "Italian": [
        "Un'|amica |dell'|anno |è |un po' |alta|: |cos'|è|?",
        "Disse |«|c'|è|» |dall'|8 |maggio",
    ],
    "Catalan": ["Porta|'l |a |l'|escola |i |dóna|-li |d'|això", "Vés|-te|'n |ara"],
    "Spanish": ["Dijo|: |¿|dónde |está|? |¡|Aquí|!", "Dijo |«|hola|» |y |salió"],
    "German": [
        "Er sagte|: |„|Der |Hund |bellt|.|“ |Dann |ging |er",
        "Er sagte |»|ja|« |und |‚|nein|‘ |dazu",
        "Hans' |Auto |und |Max' |Ein- |und |Ausgang",
    ],
    "Dutch": ["Hij |is |in |'t |huis"],
    "Polish": ["Powiedział |„|tak|” |i |wyszedł"],
    "Swedish": ["Han sa |”|ja|” |och |gick"],
    "Turkish": ["Ali |Ankara|'da |1990|’dan |beri |İzmir|'i |özler", "Ankara'|da |kaldı"],
    "Russian": ["Кто|-то |сказал |«|да|» |— |и |ушёл|."],
    "Greek": ["Πού |είναι|; |Σ' |αγαπώ|."],
    "Chinese": [
        "哥哥|常常批评|他|自己|。",
        "Tom|有|3|个|iPhone|，|他说|：|“|好|”|。",
        "app|很好|。",
        "他读了|《|红楼梦|》|吗|？",
    ],
    "Japanese": ["私|は|コーヒー|を|2|杯|飲んだ|、|「|人々|」|と|。"],
    "Thai": ["เด็ก|กิน|ข้าว|ที่|บ้าน |3 |ครั้ง"],
    "Khmer": ["ខ្ញុំ|ញ៉ាំ|បាយ|។"],
    "Tibetan": ["ང་|བོད་པ་|ཡིན|།"],
    "Korean": [
        "학생|들|이 |학교|에서|는 |책|을 |읽는다|.",
        "학생은 |이 |책|을 |좋아한다",
        "나는 |가을 |하늘|과 |이를 |본다",
    ],
    "Hindi": ["लड़क|ा |घर |में |है|।", "वह |आया|, |और |गया|॥"],
    "Arabic": ["هل |ال|طالب |يقرأ |كتاب|ه |و|يكتب |بال|قلم|، |أم |لا|؟"],
    "Persian": ["من |و |او |می\u200c|رویم|؟"],
    "Urdu": ["لڑکا |آیا|۔"],
    "Hebrew": ["ה|ילד |של |דנה |ו|ה|כלב |יושבים |ב|בית־|ספר|.", "מה |ראה את ה|ילד|?"],
    "Amharic": ["ልጁ |መጣ|።"],
}


@pytest.mark.parametrize("marked", [line for lines in WRITTEN.values() for line in lines])
def test_cells_are_spaced_as_written(marked):
    cells = [cell.strip() for cell in marked.split("|")]
    text, spans = join_cells(["", *cells[:1], "", *cells[1:]])
    assert text == marked.replace("|", "")
    assert [text[start:end] for start, end in spans if start < end] == cells


def test_spaces_puts_one_between_all_cells():
    assert join_cells(["他", "", "来", "'s", "."], "spaces")[0] == "他 来 's ."


@pytest.mark.parametrize("spacing", ["natural", "spaces"])
def test_the_exact_sentence_decides_where_the_cells_spell_it(spacing):
    cells = ["Ev", "ler", "", "bü yük", "?"]
    text, spans = join_cells(cells, spacing, "Evler \u200fbüyük ?")
    assert text == "Evler \u200fbüyük ?"
    assert [text[start:end] for start, end in spans] == ["Ev", "ler", "", "büyük", "?"]
    assert join_cells(cells, spacing, "Evler küçük?") == join_cells(cells, spacing)
