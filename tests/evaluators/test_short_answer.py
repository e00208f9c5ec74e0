import random

import pytest

from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Flag
from evalkeel.evaluators.rules.short_answer import ShortAnswer


def table(text):
    """Rows of `reference | answer`, with perhaps `| question`."""
    return [(*line.strip().split(" | "), "")[:3] for line in text.strip().splitlines()]


RIGHT = table(r"""
    (2,3) | The point is (2, 3).
    公元前221年 | 秦在公元前221年统一。
    东京 | 日本的首都是東京。
    广西壮族自治区 | 在广西。
    H2O | It is $\text{H}_2\text{O}$.
    No | Cats do not fly. | Do cats fly?
    否 | 不是，地球是圆的。 | 地球是平的吗？
    the Himalayas | In the Himalayan range.
    sulphur | Sulfur
    colour blindness | color blindness
    World Health Organization | The WHO.
    UK | It is in the United Kingdom.
    1939-1945 | It lasted from 1939 until 1945.
    Jupiter | Jupiter is largest. Hope the answer is helpful!
    Canberra | Although Sydney is larger, the capital is Canberra.
    Canberra | Although Canberra is small, it is the capital.
    Paris | The capital of France is **Paris**.
    Paris | It is not Lyon but paris
    Paris | No, Paris.
    Paris | Not only Paris has one.
    Paris | Paris is not a port, yet it is the seat of government. | What is France's capital?
    Paris | Lyon is large. Final answer: Paris
    shark | A shark is not a mammal. | Which of these is not a mammal?
    Jupiter | Jupiter is larger than Mars. | Which is larger, Jupiter or Mars?
    Jupiter | Jupiter. | Which is larger, Mars or Jupiter?
    Lima | She moved to Lima in May. | She moved to Lima in May. Where did she move?
    São Paulo | It's in Sao Paulo.
    Marie Curie | That was Curie.
    Marie Curie | it was marie curie
    Marie Curie | Professor Marie Sklodowska Curie's work
    Timothy John Berners-Lee | Sir Tim Berners-Lee did.
    J. K. Rowling | By J.K. Rowling
    Joanne Rowling | By J. K. Rowling
    Leonardo da Vinci | It was painted by Leonardo Da Vinci.
    Jane Austen | It was written byJane Austenin 1815.
    Jane Austen | It was written by Jane Austen12.
    the Pacific Ocean | In the Pacific.
    Mount Everest | Everest, of course
    United States of America | It is in the United States of America.
    World War II | During World War 2.
    Vitamin C | It has vitamin C.
    USA | In the U.S.A., mostly.
    C++ | It is written in C++.
    A | The grade is A.
    enzymes | An enzyme does it.
    evaporation | The water evaporates.
    carbon dioxide | Plants take in carbon dioxide gas.
    refraction of light | Light undergoes refraction.
    not guilty | He was found not guilty.
    red, green and blue | Blue, red and green.
    Austin, Texas | In Austin. | Where is it held?
    Mumbai/Bombay | It was in Bombay.
    salt or sodium chloride | Sodium chloride.
    (Queen) Victoria | It was Victoria.
    3/4 | About 0.75 of it.
    km/h | It is given in km/h.
    x > 3 | So x>3.
    2 | Mars has two moons.
    two | Mars has 2 moons.
    twenty-one | There are 21.
    5 km | It is 5,000 m long.
    1945 | The war lasted 1939-1945.
    1945 | It ended on 2 September 1945.
    14 July 1789 | On July 14th, 1789, in Paris.
    14 July 1789 | In 1789. | When was the Bastille stormed?
    1949年10月1日 | 成立于1949-10-01。
    北京 | 中国的首都是北京。
    北京 | 首都是北京市，不是南京。
    北京市 | 在北京。
    北京 | 首都是北京。 | 首都是上海还是北京？
    李白 | 这首诗是唐代诗人李白写的。
    曹雪芹 | 《红楼梦》由曹雪芹所著
    《红楼梦》 | 是红楼梦
    唐朝 | 他生活在唐代。
    长江 | 中国最长的河流是长江，全长约6300公里。
    艾萨克·牛顿 | 是牛顿提出的。
    脱氧核糖核酸（DNA） | 遗传物质是DNA。
    光的折射 | 因为光发生了折射。
    造纸术、火药和指南针 | 有指南针、火药，还有造纸术。
    二 | 一共有2个。
    2 | 火星有两颗卫星。
    三国演义 | 出自《三国演义》。
    Paris | Paris. I hope this answer is helpful.
    Barack Obama | Former President Obama
    US | It is in the US today.
    3rd | She came third.
    007 | Agent 007
    北京 | 它位于北京。 | 故宫在南京还是北京？
    Jane Austen | Answer: It came out in 1813. Jane Austen wrote it.
    氢和氧 | 由氧和氢组成
    四川 | 成都在四川省。
    玄宗 | 是唐玄宗李隆基。
    武帝 | 是汉武帝。 | 谁派张骞出使西域？
    雍正 | 是雍正皇帝。
    zinc | Zinc lasts longest. So, use it well.
    0.8 watt/meter^2 | About 0.8 watts per square meter
    2.5 × 10^8 tons, 4 years | 2.5 × 10^8 tons in 4 years
    F | False, it is a mammal. | True or false: a whale is a fish.
    Web2py/Django/Flask | It is Flask.
    Marines | The Marine Corps.
    B. R. Ambedkar | bhimrao ramji ambedkar
    zinc | Iron rusts, so we need \boxed{\text{zinc}}
    zinc | Iron is one option. <answer>Zinc</answer>
    ) ] | We pop "(" and "[". So the answer is ) ].
    } > | }>
    ant bee cat | So the answer is ant bee cat. | Sort these words: cat ant bee
    ant bee cat | You gave cat ant bee. Sorted: ant, bee, cat | Sort these words: cat ant bee
    春、夏、秋 | 顺序是春→夏→秋，其中春最早。 | 把秋、春、夏按先后排列。
    wash, dry, fold | First wash it, then dry it, and last fold it. | List the steps in order.
    red, green and blue | In optics, red, green and blue, which mix to white.
    3 and 7 | 7, 3
    mass = 12 kg, height = 3 m | It weighs 12 kg and is 3 m high.
    19.79 atm, 1617 atm | (a) 19.80 atm, (b) 1615.7 atm
    Tickets can be changed until noon | Tickets can be changed until noon if not used.
    Gift cards cannot be refunded | Sorry, gift cards can't be refunded.
    Gift cards cannot be refunded | Gift cards are not refunded.
    The dog chased the cat | The cat was chased by the dog.
    flights from Oslo to Rome | Flights to Rome from Oslo.
    发票可以在线申请 | 您好，发票可以直接在线申请。
    屏幕保修两年，配件保修三个月 | 配件保修三个月，屏幕保修两年。
    生鲜不支持换货 | 抱歉，生鲜商品不支持换货。
""")

WRONG = table(r"""
    (2,3) | The point is (3, 2).
    公元前221年 | 是公元221年。
    44 BC | In 44 AD.
    Yes | No. Some say yes.
    是 | 不，地球是圆的。 | 地球是平的吗？
    Sydney | Many people think it's Sydney, but the capital is Canberra.
    Sydney | Although Sydney is larger, the capital is Canberra.
    悉尼 | 虽然悉尼是最大的城市，但首都是堪培拉。
    Jupiter | I don't know whether it's Jupiter.
    400-123-4567 | 4567-123-400
    Victoria | Victor
    electron | It is electronic.
    Adam Ivy | An AI wrote it.
    Paris | It is not Paris.
    Paris | It isn't in Paris, it's in Lyon.
    Paris | I don't think it is Paris.
    Paris | Lyon rather than Paris.
    Paris | Paris is not the capital. | What is the capital?
    Paris | Paris is wrong.
    Paris | Paris or Lyon
    Paris | It could be either Lyon or Paris, as both are large cities.
    Paris | Paris is big, but the answer is Lyon.
    Paris | A Parisian comparison.
    Paris | <think>Paris
    Paris, France | Paris, Texas | Where is it?
    Mars | Jupiter is larger than Mars. | Which is smaller, Jupiter or Mars?
    Mars | Which is red, Mars or Venus? I do not know. | Which is red, Mars or Venus?
    Mars | Mary
    Austria | Australia
    Niger | It is Nigeria.
    art | It is a start.
    John Adams | John Tyler
    John Adams | It was Samuel Adams. Adams was a brewer.
    John Adams | John Tyler met Amy Adams.
    John Adams | it was samuel adams
    John Adams | It was not John Adams.
    John Smith | John Smithson
    George W. Bush | George H. W. Bush
    Henry VIII | Henry VII
    Henry VIII | Henry
    Apollo 11 | Apollo 13
    Vitamin C | Vitamin D
    South Korea | North Korea
    South Korea | Korea
    Virginia | West Virginia
    New York | York
    Pacific Ocean | The Atlantic Ocean
    Lake Victoria | Victoria Falls
    University of Oxford | University of Cambridge
    Java | It is JavaScript.
    C | It is C++.
    C++ | C#
    A | It is a B.
    carbon dioxide | carbon monoxide
    carbon dioxide | carbon
    carbon dioxide | carbon monoxide and sulfur dioxide
    red blood cells | white blood cells
    red blood cells | Not red blood cells.
    metal | It is a non-metal.
    guilty | Not guilty.
    not guilty | Guilty.
    red, green and blue | Red and green.
    TCP/IP | It uses TCP.
    1/2 | It is 2.
    m/s | In m.
    Trick or Treat | Treat
    x > 3 | x < 3
    5 | -5
    5 | It is 15, or 5.5 or 0.5.
    5 km | 5 m
    1945 | In 1946.
    1945 | Not in 1945.
    1945 | 19450
    14 July 1789 | 4 July 1789 | When was it?
    14 July 1789 | In 1789. | On what date was it?
    北京 | 首都是南京。
    北京 | 首都不是北京。
    北京 | 北京不是首都。 | 首都是哪里？
    北京 | 可能是北京或者南京
    北京 | 北京很大，但答案是南京。
    北京 | 上海比北京大。 | 北京和上海哪个大？
    北京大学 | 是南京大学。
    印度 | 是印度尼西亚。
    蒙古 | 在内蒙古。
    碳 | 是二氧化碳。
    二氧化碳 | 是一氧化碳。
    可逆 | 这个反应不可逆。
    李白 | 是李贺写的。
    光的折射 | 因为光的反射。
    玛丽·居里 | 皮埃尔·居里
    造纸术、火药和指南针 | 火药和指南针
    二 | 有十二个。
    Paris | It cannot be Paris.
    Paris | Many say Paris, but it is actually Lyon.
    Paris | London, Paris, Berlin, Rome
    Stephen King | Stephen Hawking
    Mexico City | Mexico
    US | Tell us more.
    May | It may be June.
    no | Yes, there is no doubt.
    007 | It is 7.
    carbon | It is a carbonate.
    capitalism | capital
    第一次世界大战 | 第二次世界大战
    Paris | Not Paris.
    0.8 watt/meter^2 | 5 watt/meter^2
    0.8 watt/meter^2 | 0.8 kJ/hr
    12.5 Btu/hr, 30 Btu/hr | 12.5 Btu/hr, 45 Btu/hr
    $20.50, $1,300.00 | $20.50, $1,302.00
    iron | Iron is cheap, and zinc lasts. Therefore, zinc.
    铁 | 铁便宜，锌耐用。因此，最耐用的是锌。 | 最耐用的是什么？
    Ann | Joe is older than Ann. | Who is the oldest?
    2 3 1 | 1 2 3 | Put the steps in order.
    东京和大阪 | 东京、大阪和京都
    east, west | east, north, west, east
    4 or 9 | 4 | Find all the roots.
    George Washington | George Washington Carver
    iron | Iron is cheap, but zinc lasts. \boxed{\text{zinc}}
    iron | Iron is one option. <answer>A thick coat of zinc, applied by hot dipping</answer>
    iron | Iron is cheap. The answer is a thick coat of zinc, which is applied by hot dipping.
    iron | Answer: iron. Wait, I meant zinc.
    B | Plot B is flat, so it is \(\boxed{D}\).
    ) ] | So the answer is ) ] >.
    ) ] | So the answer is ( ) ].
    ) ] | So the answer is ] ).
    ) | The stack is ( [ ( ) and then we go on with
    ant bee cat | So the answer is ant cat bee. | Sort these words: cat ant bee
    ant bee cat | bee cat ant | Sort these words: cat ant bee
    ant bee cat | ant bee | Sort these words: cat ant bee
    ant bee cat | ant bee cat dog | Sort these words: cat ant bee
    ant bee cat | ant bee bee cat | Sort these words: cat ant bee
    ant bee cat | Compare "ant" (1) with "bee" (2) and "cat" (3). Next | Sort: cat ant bee
    春、夏、秋 | 夏、秋、春 | 把秋、春、夏按先后排列。
    春、夏、秋 | 春、夏、秋排好是：秋、夏、春 | 把春、夏、秋按先后排列。
    C, A, B | A, B, C | Rank them.
    Mercury, Venus, Earth | Venus, Mercury, Earth | Name three, from nearest to farthest.
    wash, dry, fold | First dry it, then wash it, and last fold it. | List the steps in order.
    red, green and blue | Red, green, blue and yellow.
    red, green and blue | Red, pink, green and blue.
    red, green and blue | They are pink, red, green and blue.
    red, green and blue | Red and green, but not blue.
    金、银、铜 | 金、银、铜和铁
    金、银、铜 | 有铁、金、银、铜。
    氢和氧 | 氢、氧和氮
    3 and 7 | The roots are 3, 7 and 9.
    (a) 4 m, (b) 9 m | (a) 9 m, (b) 4 m
    width = 4 m, height = 9 m | height = 4 m, width = 9 m
    19.79 atm, 1617 atm | 19.79 atm, 1700 atm
""")

OPPOSITES = table("""
    Tickets can be changed until noon | Tickets can't be changed until noon.
    Tickets can be changed until noon | No tickets can be changed until noon.
    Tickets can be changed until noon | It is false that tickets can be changed until noon.
    Tickets can be changed until noon | Changing tickets until noon is not possible.
    Tickets can be changed until noon | Tickets can no longer be changed until noon.
    Gift cards cannot be refunded | Gift cards can be refunded.
    Gift cards cannot be refunded | Gift cards can be refunded, but not exchanged.
    Gift cards can't be refunded | Yes, gift cards can be refunded.
    The plan renews automatically | The plan never renews automatically.
    The plan renews automatically | The plan renews manually.
    Pay the deposit before you arrive | Pay the deposit after you arrive.
    Prices rise when demand grows | When demand grows, prices fall.
    The drug is safe for young children | The drug is unsafe for young children.
    The drug is safe for young children | The drug is dangerous for young children.
    The drug is safe for young children | For young children, the drug is dangerous. | Is it safe?
    The landlord pays for repairs | The tenant pays for repairs.
    The landlord pays the tenant | The tenant pays the landlord.
    The dog chased the cat | The dog was chased by the cat.
    Gold is heavier than silver | Silver is heavier than gold.
    flights from Oslo to Rome | flights from Rome to Oslo
    Money moves from savings to checking | Money moves to savings from checking.
    Adults pay 20 dollars and children pay 10 | Adults pay 10 dollars and children pay 20.
    Adults need a ticket and children do not | Adults do not need a ticket and children do.
    Refunds take three working days | Refunds take ten working days.
    You may enter with a pass | You may enter without a pass.
    Parking is allowed on Sundays | Parking is prohibited on Sundays.
    Members must show a card at the door | Members may show a card at the door.
    Yes, pets are welcome | No, pets are not welcome.
    All rooms have a balcony | Some rooms have a balcony.
    发票可以在线申请 | 发票不可以在线申请
    发票可以在线申请 | 发票无法在线申请。
    发票可以在线申请 | 在线申请发票是不行的。
    发票可以在线申请 | 并不是说发票可以在线申请。
    生鲜不支持换货 | 生鲜支持换货
    可以无条件退款 | 不可以退款
    可以换货 | 不能换货
    支持货到付款 | 暂不支持货到付款
    维修费用由房东承担 | 维修费用由租客承担
    维修费用由房东承担 | 由租客来承担维修费用。
    维修费用由卖家承担 | 维修费用由买家承担
    屏幕保修两年，配件保修三个月 | 屏幕保修三个月，配件保修两年
    屏幕两年，配件三个月 | 屏幕三个月，配件两年
    发货前可以修改地址 | 发货后可以修改地址
    温度越高，溶解度越大 | 温度越高，溶解度越小
    甲方向乙方付款 | 乙方向甲方付款
    太阳比地球大 | 地球比太阳大
    积分在年底清零 | 积分在年底不清零
    气温上升导致销量下降 | 气温下降导致销量上升
    审核五个工作日内完成 | 审核十五个工作日内完成
    The policy covers theft | The policy covers everything except theft.
    Backups are kept offline | Some say backups are kept offline, but that is false.
    会员免运费 | 会员不免运费
""")


@pytest.mark.parametrize(("reference", "answer", "question"), RIGHT)
def test_right_answers_pass(reference, answer, question):
    assert ShortAnswer().score(answer, reference, prompt=question) == 1


@pytest.mark.parametrize(("reference", "answer", "question"), WRONG + OPPOSITES)
def test_wrong_answers_fail(reference, answer, question):
    assert ShortAnswer().score(answer, reference, prompt=question) == 0


@pytest.mark.parametrize(
    ("reference", "answer", "question", "score", "unsure"),
    [
        ("Oslo", "The capital is Oslo.", "", 1, False),
        ("Oslo", "Bergen is on the coast. Ships go from there to Oslo.", "", 1, True),
        ("Oslo", "Not Oslo.", "", 0, False),
        ("Oslo", "I don't know.", "", 0, False),
        ("Marie Curie", "Ada Lovelace", "Who found radium?", 0, False),
        ("12", "There are 14.", "", 0, False),
        ("epidermis", "the outer skin", "", 0, True),
        (["12", "a dozen eggs"], "One box of 6 eggs.", "", 0, True),
        ({"part": "epidermis"}, "part: the outer skin", "", 0, True),
        ("发票可以在线申请", "发票可以直接在线申请。", "", 1, True),
        ("a, b, c", "b, a, c", "Sort them.", 0, False),
    ],
)
def test_the_rule_says_when_it_is_unsure(reference, answer, question, score, unsure):
    verdict = ShortAnswer().verdict(EvalSample(prompt=question, reference=reference), answer)
    assert verdict.score == score
    assert (Flag.UNSURE in verdict.flags) == bool(verdict.detail.get("unsure")) == unsure


def test_a_numbered_list_gives_items_and_not_their_numbers():
    assert ShortAnswer().score("1. Mars\n2. Venus", "2") == 0
    assert ShortAnswer().score("1. Mars\n2. Venus", "Venus, Mars") == 1
    assert ShortAnswer().score("1. Earth\n2. Mars\n3. Venus", "Venus, Mars") == 0


def test_naming_two_aliases_is_no_guess():
    assert ShortAnswer().score("Mumbai or Bombay", ["Mumbai", "Bombay"]) == 1


def test_the_verdict_shows_the_words_and_the_rule():
    case = EvalSample(reference="Marie Curie")
    right = ShortAnswer().verdict(case, "It was M. Curie, in 1903.")
    denied = ShortAnswer().verdict(case, "It was not Marie Curie.")
    assert (right.extracted, right.detail["rule"]) == ("M. Curie", "name")
    assert (denied.extracted, denied.detail["rule"]) == ("Marie Curie", "negated")


def test_any_text_gets_a_verdict_and_matches_itself():
    rng = random.Random(3)
    pieces = [
        *"()/-.,·、。?\"'+ \n_²İ\u0301\u200b𠀀",
        "Al",
        "of",
        " or ",
        "II",
        "12",
        "1999",
        "May ",
    ]
    pieces += ["北京", "不", "二", "或", "answer: ", "not ", "é", "x", " and ", "The "]
    for _ in range(4000):
        reference, answer, question = (
            "".join(rng.choices(pieces, k=rng.randint(1, 6))) for _ in range(3)
        )
        if reference.strip():
            assert ShortAnswer().score(reference, reference) == 1
            for text in (answer, answer + reference):
                assert ShortAnswer().score(text, reference, prompt=question) in (0, 1)
