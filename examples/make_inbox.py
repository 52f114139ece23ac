"""Write examples/inbox/messages.jsonl: tidy sentences from a small grammar, each beside a hurried version."""

import json
import random
import re
from pathlib import Path

SEED = 0
ROWS = 2200
CLEAN_SHARE = 0.12
INSTRUCTION = "Tidy the message."

# Each {name} in a choice is replaced by a choice from that entry. Choices are parted by bars.
GRAMMAR = {
    "message": """{statement}. | {statement}. | {statement}. | {question}? | {question}? | {request}.
        | {opener}, {statement}. | {opener}, {question}? | {short} because {short}.
        | {short}, but {short}.""",
    "opener": "sorry | by the way | thanks | okay | to be honest | hey | yes",
    "statement": """{short} | {short} {when} | I'll {do} {when} | I can't {do} {when} | we should {do}
        | I'm going to {do} {when} | {who} didn't {do} | {who} won't be at {place} {when} | I want to {do}
        | I don't know if {short} | I think {short} | we need to {do} before {day} | {who} said {short}
        | thanks for {thing} | see you at {place} {when} | I've left {thing} at {place} | let's {do} {when}
        | {who} will probably {do} | there's a {noun} near {place} | I haven't seen {thing} since {day}
        | {who} {did} {thing} without {name} | it's about {number} minutes to {place} | I forgot to {do}
        | you don't have to {do} | we have {number} people for {place} | I couldn't {do} | talk to you {when}
        | {who} asked me to {do} | that's {thing} I told you about | I'll call you after {number}""",
    "short": """{thing} is {quality} | {thing} isn't {quality} | {thing} was really {quality} | I'm {mood}
        | {who} is {mood} | you're {mood} | {who} {did} {thing} | I {did} {thing} | it's too {quality}
        | they're {mood} | {thing} doesn't work | {thing} wasn't there | we are at {place}
        | I'm running late""",
    "question": """can you {do} | can you {do} {when} | could you please {do} | are you {mood}
        | where's {thing} | are you at {place} {when} | did you {do} | do you want to {do}
        | what's wrong with {thing} | when are you going to {do} | is {thing} {quality}
        | why didn't {who} {do} | should I {do} {when} | have you seen {thing} | who {did} {thing}
        | how do I {do} | what time does {place} open | will {who} be there {when} | what about {thing}
        | are we still meeting {when}""",
    "request": """please {do} | please {do} {when} | don't forget to {do} | let me know if {short}
        | {do} as soon as possible | message me when you {do} | tell {name} that {short} | don't {do}
        | remind me to {do} {when} | meet me at {place} {when}
        | please don't {do} | please don't forget to {do}""",
    "do": """{verb} {thing} | {verb} {thing} | {verb} {thing} | {verb} {thing} for {name} | {verb} it
        | {verb} {thing} at {place} | go to {place} | call {name} | ask {name} about {thing}""",
    "thing": """the {noun} | the {noun} | your {noun} | my {noun} | our {noun} | that {noun}
        | the {quality} {noun}""",
    "who": "{name} | {name} | she | he | someone | my {person} | your {person} | the {person}",
    "when": """tomorrow | tonight | today | later | on {day} | next {day} | this weekend | next week
        | right now | tomorrow morning | at {number} | after lunch | before dinner | in {number} minutes
        | soon | again""",
    "number": "2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | 10 | 11 | 12 | two | five | ten",
    "day": "Monday | Tuesday | Wednesday | Thursday | Friday | Saturday | Sunday",
    "place": "the {venue} | the {venue} | the new {venue} | your {venue}",
}
WORDS = {
    "name": """Aisha Alex Amir Anna Ben Carlos Chen Chloe Dana David Elena Emma Farah Felix Hana Hugo Ines
        Ivan Jamal Julia Kenji Kofi Lara Leo Lucy Maria Maya Mei Nadia Noah Olga Omar Pablo Priya Rosa Sam
        Sara Tom Yusuf Zoe""",
    "person": """boss brother client coach cousin dentist doctor driver editor friend landlord manager mother
        neighbour nurse partner plumber sister teacher uncle""",
    "venue": """airport bakery bank beach cafe cinema clinic garage garden gym harbour hotel kitchen lab
        library market museum office park pharmacy pool restaurant school shop station studio theatre
        warehouse""",
    "noun": """address agenda alarm album answer app backpack badge bag basket battery bike bill blanket book
        bottle box bread brochure budget bus cable cake calendar camera car card carpet chair chapter charger
        chart cheese coat code coffee contract curtain deck design desk diagram document door draft dress
        drill email engine envelope essay estimate fence file film folder form fridge gate gift guitar hammer
        heater helmet invoice jacket kettle key keyboard label ladder lamp laptop lease letter link list lock
        logo luggage manual map menu mirror monitor note notebook offer order oven package paint parcel
        passport password payment phone photo piano pillow pizza plan plant playlist poster present printer
        project proposal puzzle quote radio receipt recipe report review router salad sample scarf schedule
        screen script server shelf sign sink sketch slide sofa song soup speaker spreadsheet suitcase summary
        survey table tablet tent ticket timetable towel tripod umbrella update van video voucher wallet
        website window""",
    "verb": """approve borrow bring buy cancel carry change check choose clean collect copy cover deliver drop
        edit fetch find finish fix get grab hide keep look_at measure mend move open order pack pay_for
        pick_up post prepare print read remove repair replace return save scan sell send share show sign
        sort_out take test try update upload use wash watch weigh wrap""",
    "did": """approved borrowed bought broke brought cancelled changed checked cleaned dropped finished fixed
        found got kept liked lost made mentioned missed moved needed opened ordered packed printed returned
        saw sent shared signed sold tested took wanted""",
    "quality": """big blue broken cheap clean cold confusing damaged dark dirty empty expensive fine green
        heavy huge late long loud lovely missing new noisy old perfect quiet ready red short slow small spare
        strange tiny useful warm wet wrong""",
    "mood": """angry awake away back bored busy done early excited free happy here home hungry lost nearby
        nervous okay outside ready right sorry stuck sure tired upset worried""",
}

SHORTHAND = {
    "as soon as possible": "asap",
    "by the way": "btw",
    "to be honest": "tbh",
    "let me know": "lmk",
    "I don't know": "idk",
    "right now": "rn",
    "going to": "gonna",
    "want to": "wanna",
    "about": "abt",
    "are": "r",
    "because": "bc cuz",
    "before": "b4",
    "later": "l8r",
    "message": "msg",
    "minutes": "mins",
    "okay": "ok",
    "people": "ppl",
    "please": "pls plz",
    "probably": "prob",
    "really": "rly",
    "sorry": "sry",
    "thanks": "thx",
    "tomorrow": "tmrw tmr",
    "tonight": "tonite",
    "weekend": "wknd",
    "you": "u",
    "your": "ur",
}
FILLERS = ("um", "uh", "umm", "erm")
LAST_FILLERS = ("lol", "haha")

CHOICES = {name: [choice.strip() for choice in text.split("|")] for name, text in GRAMMAR.items()} | {
    name: [word.replace("_", " ") for word in text.split()] for name, text in WORDS.items()
}


def expand(name: str, rng: random.Random) -> str:
    return re.sub(r"\{(\w+)\}", lambda slot: expand(slot[1], rng), rng.choice(CHOICES[name]))


def tidy_message(rng: random.Random) -> str:
    message = re.sub(r"\ba (?=[aeiou])", "an ", expand("message", rng))
    return message[0].upper() + message[1:]


def hurry(message: str, rng: random.Random) -> str:
    for phrase, short in SHORTHAND.items():
        if rng.random() < 0.7:
            message = re.sub(rf"(?i)\b{phrase}\b(?!')", rng.choice(short.split()), message)
    for habit, share in [(r"[.?]$", 0.85), (",", 0.7), ("'", 0.75)]:
        if rng.random() < share:
            message = re.sub(habit, "", message)
    words = (message.lower() if rng.random() < 0.85 else message).split()
    if rng.random() < 0.25:
        place = rng.randrange(len(words) - 1)
        words.insert(place, words[place].rstrip(","))
    if rng.random() < 0.3:
        words.insert(rng.choice([0, rng.randrange(len(words))]), rng.choice(FILLERS))
    if rng.random() < 0.08 and words[-1][-1].isalnum():
        words.append(rng.choice(LAST_FILLERS))
    return " ".join(words)


def make_inbox() -> str:
    rng = random.Random(SEED)
    texts: dict[str, str] = {}  # By output, so that no sentence is in both training and validation.
    while len(texts) < ROWS:
        message = tidy_message(rng)
        texts.setdefault(message, message if rng.random() < CLEAN_SHARE else hurry(message, rng))
    rows = ({"instruction": INSTRUCTION, "text": text, "output": output} for output, text in texts.items())
    return "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)


if __name__ == "__main__":
    (Path(__file__).parent / "inbox/messages.jsonl").write_bytes(make_inbox().encode())
